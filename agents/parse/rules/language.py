"""The language of a page's text. Templates often declare English whatever they hold, so the text is asked first."""

import re

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from crawlstream.agents.parse.rules.elements import take
from crawlstream.agents.parse.rules.page import Page

_SAMPLE_CHARS = 4000
_MIN_LETTER_BYTES = 40
_MIN_PROBABILITY = 0.7

_identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def language(page: Page) -> str | None:
    text = take(page.html, "text") if page.is_html else page.text
    lines = text.split("\n")
    sample = "\n".join(sorted(lines, key=len, reverse=True))[:_SAMPLE_CHARS]  # prose has longer lines than menus
    if len(re.sub(r"[\W\d_]", "", sample).encode()) >= _MIN_LETTER_BYTES:
        code, probability = _identifier.classify(sample)
        if probability >= _MIN_PROBABILITY and code != "zxx":  # the code for text in no language
            return str(code)
    in_markup = page.html.attributes.get("lang") if page.is_html else None
    declared = in_markup or page.headers.get("content-language", "")
    match = re.fullmatch(r"([a-z]{2,3})(?:[-_][\w-]+)?", declared.strip().lower())
    return match[1] if match else None
