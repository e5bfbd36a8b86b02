"""What one source says of a page's uses, in our terms, and what several say together."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import http_sf

USES = ("search", "ai_input", "ai_train")

# By use: True if it is allowed, and False if it is reserved. A use of which nothing is said is absent.
Preferences = dict[str, bool]

_MAX_CHARS = 4096
_SIGNAL = re.compile(r"""(?<![\w-])(search|ai-input|ai-train)\s*=\s*["']?(yes|no)(?![\w-])""", re.ASCII)
# Earlier drafts had `train-genai`, and one label for every use, which a more specific label overrides.
_LABELS = {"search": "search", "ai-use": "ai_input", "train-ai": "ai_train", "train-genai": "ai_train"}
_GENERAL_LABELS = ("all", "bots")
_TOKENS = {"y": True, "n": False}
_TDM_RESERVATIONS = {"0": True, "1": False}


class Statement(NamedTuple):
    """The preferences of one source. `source` is its name in a page's `usage`."""

    source: str
    preferences: Preferences


def strictest(pairs: Iterable[tuple[str, bool]]) -> Preferences:
    """A use is allowed only if no pair reserves it."""
    preferences: Preferences = {}
    for use, allowed in pairs:
        preferences[use] = allowed and preferences.get(use, True)
    return preferences


def read_content_signal(value: str) -> Preferences:
    """It has no formal grammar and people type it, so case and separators do not matter."""
    signals = _SIGNAL.findall(value[:_MAX_CHARS].lower())
    return strictest((name.replace("-", "_"), answer == "yes") for name, answer in signals)


def read_content_usage(value: str) -> Preferences:
    """A structured field's dictionary (RFC 9651). One that is not valid says nothing."""
    answers = _answers(value) if len(value) <= _MAX_CHARS else ()
    general = strictest((use, allowed) for label, allowed in answers if label in _GENERAL_LABELS for use in USES)
    return general | strictest((_LABELS[label], allowed) for label, allowed in answers if label in _LABELS)


@lru_cache(maxsize=256)  # a site sends the same header with every page
def _answers(value: str) -> tuple[tuple[str, bool], ...]:
    """The labels whose value is the token y or n."""
    try:
        members: Any = http_sf.parse(value.encode(errors="replace"), tltype="dictionary")
    except ValueError:
        return ()
    tokens = {label: str(item) for label, (item, _) in members.items() if isinstance(item, http_sf.Token)}
    return tuple((label, _TOKENS[token]) for label, token in tokens.items() if token in _TOKENS)


def read_tdm_reservation(values: Iterable[str]) -> Preferences:
    """Text and data mining covers both uses by AI. Indexing for search is not mining."""
    answers = [_TDM_RESERVATIONS[value] for value in map(str.strip, values) if value in _TDM_RESERVATIONS]
    return {"ai_input": all(answers), "ai_train": all(answers)} if answers else {}


def usage_field(statements: Sequence[Statement]) -> dict[str, Any]:
    """A page's `usage`."""
    usage: dict[str, Any] = {"search": None, "ai_input": None, "ai_train": None, "sources": []}
    if statements:
        usage |= strictest(pair for each in statements for pair in each.preferences.items())
        usage["sources"] = list(dict.fromkeys(each.source for each in statements))
    return usage


def sources_against(purpose: str, statements: Iterable[Statement]) -> list[str]:
    """The sources that reserve the use that --purpose names."""
    use = purpose.replace("-", "_")
    return list(dict.fromkeys(each.source for each in statements if each.preferences.get(use) is False))
