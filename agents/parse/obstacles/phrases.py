"""Recognises the wording of obstacles, which wording.py lists.

A pattern must match a whole headline or sentence, so a text that only mentions or quotes one does not match.
"""

import re
from collections.abc import Iterable

from crawlstream.agents.parse.obstacles import wording
from crawlstream.schemas.obstacles import CHALLENGE

_HEADLINE_CHARS = 160
_SENTENCE_CHARS = 240
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡¿«»।؟،\u2010-\u2027\u3001-\u303f！，：？（）\U0001f300-\U0001faff]+")
_TITLE_SEPARATOR = re.compile(r"\s[-–—·•»/]\s|[|｜]|::")
_SENTENCE_END = re.compile(r"[.!?…](?:\s|$)|[。！？।]")
_LOGIN_PATH = re.compile(r"/(?:wp-)?(?:log|sign)[-_]?(?:in|on)(?:\.\w+)?/?(?:$|[?;])", re.IGNORECASE)


def compile_wording(*lists: str, latin_only: bool = False) -> re.Pattern[str]:
    """Each list has one or more alternatives on a line."""
    lines = [line for each in lists for line in each.strip().splitlines()]
    if latin_only:
        lines = [line for line in lines if re.search("[a-z]{2}", line)]
    return re.compile(f"(?:(?:{wording.FILLER}) ?){{0,4}}(?:{'|'.join(lines)})")


_SENTENCES = {kind: compile_wording(lines) for kind, lines in wording.SENTENCES.items()}
_HEADLINES = {kind: compile_wording(lines) for kind, lines in wording.HEADLINES.items()}
# Nearly every title is dismissed by this one, which lacks the patterns that are slow because they begin with anything.
_ANY_LATIN_HEADLINE = compile_wording(*wording.HEADLINES.values(), *wording.SENTENCES.values(), latin_only=True)
_BOT_WORD = re.compile("|".join(wording.BOT_WORDS.strip().splitlines()))
_PLACEHOLDER = compile_wording(wording.PLACEHOLDERS, wording.WAITING_HEADLINES)


def kinds_of_headlines(headlines: Iterable[str]) -> set[str]:
    """The obstacles that titles or headings name. The site's name may stand before or after."""
    kinds: set[str] = set()
    for headline in headlines:
        for words in _headline_parts(headline):
            if words.isascii() and not _ANY_LATIN_HEADLINE.fullmatch(words):
                continue
            kinds.update(kind for kind, pattern in _HEADLINES.items() if pattern.fullmatch(words))
            kinds.update(kind for kind, pattern in _SENTENCES.items() if pattern.fullmatch(words))
    if wording.WAITING in kinds:
        kinds.add(CHALLENGE)
    return kinds


def kinds_of_sentences(lines: Iterable[str]) -> set[str]:
    """The obstacles that a sentence of these lines announces."""
    kinds: set[str] = set()
    for line in lines:
        for words in _sentences(line):
            kinds.update(kind for kind, pattern in _SENTENCES.items() if pattern.fullmatch(words))
    return kinds


def has_headline(pattern: re.Pattern[str], headlines: Iterable[str]) -> bool:
    return any(pattern.fullmatch(words) for headline in headlines for words in _headline_parts(headline))


def has_sentence(pattern: re.Pattern[str], lines: Iterable[str]) -> bool:
    return any(pattern.fullmatch(words) for line in lines for words in _sentences(line))


def mentions_bots(lines: Iterable[str]) -> bool:
    """A loose test, for a page whose status has already refused the request."""
    return any(_BOT_WORD.search(line.lower()) for line in lines)


def is_placeholder(line: str) -> bool:
    """Whether it stands in for content: a "Loading", a request for JavaScript, or a template that is not filled in."""
    if len(line) > _SENTENCE_CHARS:
        return False
    return ("{{" in line and "}}" in line) or bool(_PLACEHOLDER.fullmatch(_words(line.lower())))


def is_login_url(url: str) -> bool:
    return bool(_LOGIN_PATH.search(url.partition("?")[0]))


def _headline_parts(headline: str) -> Iterable[str]:
    headline = headline.strip()[:_HEADLINE_CHARS].lower()
    parts = _TITLE_SEPARATOR.split(headline)
    if ": " in headline:
        parts.append(headline.rpartition(": ")[2])
    return map(_words, parts)


def _sentences(line: str) -> Iterable[str]:
    return (_words(sentence[:_SENTENCE_CHARS]) for sentence in _SENTENCE_END.split(line.lower()))


def _words(text: str) -> str:
    """The words, with one space between them in place of any punctuation."""
    return " ".join(_WORD.findall(text))
