"""The language of a page's text. Templates often declare English whatever they hold, so the text is asked first."""

import re

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from crawlstream.agents.parse.rules.elements import take
from crawlstream.agents.parse.rules.page import Page

_SAMPLE_CHARS = 4000
_LEAST_BYTES = 40
_SURE = 0.7

_identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def language(page: Page) -> str | None:
    lines = (take(page.html, "text") if page.is_html else page.text).split("\n")
    sample = "\n".join(sorted(lines, key=len, reverse=True))[:_SAMPLE_CHARS]  # prose has longer lines than menus
    if len(re.sub(r"[\W\d_]", "", sample).encode()) >= _LEAST_BYTES:
        code, probability = _identifier.classify(sample)
        if probability >= _SURE and code != "zxx":
            return str(code)
    declared = (page.html.attributes.get("lang") if page.is_html else None) or page.headers.get("content-language", "")
    match = re.fullmatch(r"([a-z]{2,3})(?:[-_][\w-]+)?", declared.strip().lower())
    return match[1] if match else None
