"""Puts a date into English with dateparser's vocabulary. The names of the months tell its language."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

from crawlstream.agents.parse.rules.limits import cpu_timer_paused

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# dateparser lists languages by their share of the web. In the rare ones, many common words are names of months.
_LANGUAGES = 70
_MAX_NAME_WORDS = 3
_LANGUAGES_TRIED = 4  # for each meaning of a name, since each takes tens of milliseconds to prepare
# These languages number their months.
_YEAR_SIGNS = {"ja": "年", "zh": "年", "ko": "년"}
_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"[^\s\d.,;:/()|·•،–-]+|\d+")


@dataclass(frozen=True, slots=True)
class Translation:
    """One reading of a date, and the languages in which its month has that meaning."""

    english: str
    languages: list[str]


def names_a_month(text: str) -> bool:
    return bool(_month_names(text))


def translations(text: str) -> list[Translation]:
    """The text in English, without a label before the date. Most have several, which differ in their small words."""
    first_digit = _DIGIT.search(text)
    if first_digit is None:
        return []
    found = []
    for language, sign in _YEAR_SIGNS.items():
        if sign in text:
            found.append(Translation(_translate(text[first_digit.start() :], language), [language]))
    for position, name in _month_names(text):
        date = text[min(position, first_digit.start()) :]
        for languages in _vocabulary()[name].values():
            found += [Translation(_translate(date, each), languages) for each in languages[:_LANGUAGES_TRIED]]
    return found


def _month_names(text: str) -> list[tuple[int, str]]:
    """Where each name of a month begins, and the name. Some are several words, of which one can be a number."""
    words = list(_WORD.finditer(text))
    names = []
    for index, word in enumerate(words):
        for count in range(_MAX_NAME_WORDS, 0, -1):
            name = _folded(" ".join(each[0] for each in words[index : index + count]))
            if name in _vocabulary():
                names.append((word.start(), name))
                break
    return names


def _translate(text: str, language: str) -> str:
    from dateparser.conf import settings

    with cpu_timer_paused():  # a language is compiled when it is first used
        english: str = _locales()[language].translate(text, settings=settings)
    english = re.sub(r"\b(?:year|day)\b\.?", " ", english)  # some languages name the parts of a date
    english = re.sub(r"\b([ap]m) (\d+:[\d:]+)", r"\2 \1", english)
    return " ".join(english.split())


def _folded(name: str) -> str:
    """Without case and Latin accents, which capitals often lack."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))


@cache
def _vocabulary() -> dict[str, dict[str, list[str]]]:
    """For each name of a month, the months that it can mean, each with its languages."""
    names: dict[str, dict[str, list[str]]] = {}
    for language, locale in _locales().items():
        for month in _MONTHS:
            for name in {_folded(" ".join(_WORD.findall(each))) for each in locale.info[month]}:
                if len(name) > 1 and not name[0].isdigit():
                    names.setdefault(name, {}).setdefault(month, []).append(language)
    return names


@cache
def _locales() -> dict[str, Any]:
    with cpu_timer_paused():
        from dateparser.data import language_order
        from dateparser.languages.loader import default_loader

        return dict(default_loader.get_locale_map(languages=language_order[:_LANGUAGES]))
