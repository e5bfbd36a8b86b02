"""The language of a text. Templates often declare English whatever they hold, so the text is asked first.

Two detectors share the work. The one by trigrams is quick, but is sure of wrong answers for short texts and for
languages that it lacks. So it only confirms what the page declares, and py3langid decides the rest.
"""

import re
from functools import cache
from typing import Any

from crawlstream.agents.parse.dom import trigram_language

_MAX_CHARS = 100_000
_QUICK_SAMPLE_CHARS = 500
_SAMPLE_CHARS = 2000
_MIN_LETTER_BYTES = 40
_MIN_PROBABILITY = 0.7

_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:[-_][\w-]+)?")
# The languages that the trigrams confirm: their ISO 639-1 codes, and the ISO 639-3 codes that the detector gives.
_CONFIRMED = {
    "ar": "ara",
    "bg": "bul",
    "cs": "ces",
    "da": "dan",
    "de": "deu",
    "el": "ell",
    "en": "eng",
    "es": "spa",
    "fa": "pes",
    "fi": "fin",
    "fr": "fra",
    "he": "heb",
    "hi": "hin",
    "hu": "hun",
    "id": "ind",
    "it": "ita",
    "ja": "jpn",
    "ko": "kor",
    "nl": "nld",
    "pl": "pol",
    "pt": "por",
    "ro": "ron",
    "ru": "rus",
    "sk": "slk",
    "sv": "swe",
    "th": "tha",
    "tr": "tur",
    "uk": "ukr",
    "vi": "vie",
    "zh": "cmn",
}


def detect_language(text: str, declared: str | None) -> str | None:
    """A code such as `de`. `declared` is a `lang` attribute or Content-Language. It counts if the text is unclear."""
    tag = _LANGUAGE_TAG.fullmatch((declared or "").strip().lower())
    stated = tag[1] if tag else None
    lines = sorted(text[:_MAX_CHARS].split("\n"), key=len, reverse=True)  # prose has longer lines than menus
    sample = "\n".join(lines)[:_SAMPLE_CHARS]
    expected = stated or "en"
    if len(sample) >= _QUICK_SAMPLE_CHARS or stated:
        quick = trigram_language(sample[:_QUICK_SAMPLE_CHARS])
        if quick and quick == _CONFIRMED.get(expected):
            return expected
    if len(re.sub(r"[\W\d_]", "", sample).encode()) < _MIN_LETTER_BYTES:
        return stated
    code, probability = load_model().classify(sample)
    is_clear = probability >= _MIN_PROBABILITY and code != "zxx"  # the code for text in no language
    return str(code) if is_clear else stated


@cache
def load_model() -> Any:
    """py3langid's model. Loading takes over half a second, so it waits for the first text that needs it."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
