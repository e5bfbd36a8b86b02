"""Takes ages, counters, clocks and tokens out of a line of text.

"30 days ago" and "500 views" may also be part of a rule or an offer. So they go only where they stand as a label does,
and not in a sentence. Every pattern has a bounded length or starts at a keyword, so the time is linear.
"""

import re
from collections.abc import Callable
from functools import cache

from crawlstream.agents.policies.changes import noise_wording as wording

LINK_MARKS = "\U000f0000-\U000ffffd"  # the private characters that stand for link targets

_LABEL_BYTES = 80  # the most other text that a label has
_STAMP_CHARS = 200
_TOKEN_CHARS = 8


def _lazy(pattern: str) -> Callable[[], re.Pattern[str]]:
    """Compiling them all would slow the start of every worker, and most track nothing."""
    return cache(lambda: re.compile(pattern, re.IGNORECASE))


# A fraction is a version or a score, unless a word such as "k" follows it.
_NUMBER = (
    r"(?<![a-z\d.,$€£#/-])(?<!\d:)"
    r"(?:\d{1,4}(?:[.,]\d{1,2})? ?(?:[kmb]\b|[万亿千만천]|тыс\.?|млн|mil\b|mio\.|million)"
    r"|\d{1,3}(?:[.,' ]\d{3}){1,3}|\d{1,12})\+?(?![.,:/-]?\d)"
)
_COUNTED = rf"(?:\b{wording.COUNTED}\b|{wording.COUNTED_CJK})"
_LABEL_FIRST = rf"(?:{_COUNTED}|\b{wording.COUNTED_AFTER_COLON})"
_ENDS_LABEL = rf"(?! ?[%$€£])(?=[次回회]| ?{_COUNTED}|(?! ?[^\W\d]))"
_COUNTER_AFTER_COLON = _lazy(rf"{_LABEL_FIRST} ?(?:[:：] ?{_NUMBER}(?:{_ENDS_LABEL}|(?= \w+:))|[(（]{_NUMBER}[)）])")
_COUNTER = _lazy(
    rf"(?:\(\d{{1,9}}\) ?)?{_NUMBER} ?(?:{wording.COUNTED}\b(?<!online)|{wording.COUNTED}(?! ?\w)"
    rf"|{wording.COUNTED_CJK})(?! \d{{1,9}}$)|(?<![\w.,])[01] {wording.COUNTED_ONCE}\b"
    rf"|{_COUNTED} ?{_NUMBER}{_ENDS_LABEL}"
    rf"|[👍👁❤♥💬]\ufe0f? ?{_NUMBER}|\bno (?:comments|replies)(?: yet)?"
)
_LIKELY_COUNTER = _lazy(rf"{_NUMBER} {wording.OFTEN_COUNTED}\b")
_COUNTER_SENTENCE = _lazy(wording.COUNTER_SENTENCES.replace("NUMBER", _NUMBER))
COUNTER_HEADER = _lazy(rf"{_LABEL_FIRST}(?: ?/ ?{_COUNTED})?")
COUNT = _lazy(_NUMBER)

_AGE = _lazy(wording.AGE)
_DAY = _lazy(rf"(?<!\w){wording.DAY}(?=,? ?(?:at |um |à |a las |в )?\d\d?:\d\d(?! ?[-–])|\W{{0,3}}$| ?[|·•\]])")
_POSTED = _lazy(rf"\b{wording.POSTED}:?(?: (?:by|in|on) .{{1,40}})?\W{{0,3}}$")
_LIMIT = _lazy(wording.LIMIT)
_CLAUSE_EDGE = re.compile(r"[|·•()]| [-–—] |(?<=[.!?]) |(?<=[。！？])")
_LINK = re.compile(rf"\[[^\[\]]*+\][{LINK_MARKS}]|^[^\[\]]*+\][{LINK_MARKS}]")
_SENTENCE_END = re.compile(r"[.!?。！？]\W*$")
_WORD = re.compile(r"[^\W\d]")
PRICE = re.compile(r"[$€£¥₹₽]")

_DATE_WORD = rf"(?:(?:{wording.CALENDAR}|{wording.TIME_WORDS})(?![^\W\d])|{wording.CALENDAR_CJK})"
_DATE = rf"(?:{_DATE_WORD}[ ,.]{{0,2}}){{0,3}}\d(?:[\d ,.:/+-]|(?<![a-z]){_DATE_WORD}){{3,60}}+"
_LABELLED_CLOCK = _lazy(
    rf"(?<![a-z])(?:{wording.NOW}|(?P<updated>{wording.UPDATED})(?: on| at)?)[:：]? ?(?P<date>{_DATE})"
)
_PAGE_AS_SUBJECT = _lazy(r"\b(?:page|report|last|seite|página|страница)(?: was| wurde)? $|^the $|页面$")
_WHOLE_DATE = _lazy(rf"\W{{0,3}}{_DATE}\W{{0,3}}")
_TIME_OF_DAY = re.compile(r"\d:\d\d")
_NEXT_NUMBER = re.compile(r"(?<=[\d,.-] )\d{1,3} $")
_FULL_DATE = re.compile(r"\d\D{1,16}\d{4}|\d{4}\D{1,3}\d|\d[./-]\d\d?[./-]\d")
# A time that people chose is on the minute, or is the last second of one.
_MACHINE_TIME = re.compile(r"(?<![\d:])(?:\d\d:\d\d:(?!00|59)\d\d|\d:\d\d:(?!00|59)\d\d ?[AaPp])")
_COUNTDOWN = _lazy(
    r"\b(?:(?:ends|expires|closes) in|time (?:left|remaining)):? "
    r"(?:\d{1,3} ?d(?:ays?)?,? )?(?:\d\d?:\d\d:\d\d"
    r"|\d\d? ?h(?:ours?|rs?)?,? \d\d? ?m(?:in(?:ute)?s?)?(?:,? \d\d? ?s\w*)?)"
)
_RENDER_TIME = _lazy(
    r"(?:\b(?:page|seite|página|страница)(?: was| wurde)? (?:generated|rendered|created|loaded|served|built|processed"
    r"|generiert|erstellt|générée|generada|сгенерирована)|^\W{0,3}(?:generated|rendered|served|processed|executed)"
    r"|\b(?:render(?:ing)?|generation|script execution|page load) time|^took|\bresults (?=\()|页面执行时间)"
    r"(?: in| en| за)?[:：]? ?\(?(?:\d{1,4}[.,]\d{1,20} ?(?:s|m|µ|с|秒)|\d{1,5} ?(?:ms|µs|milli))"
)
_STATISTIC = _lazy(r"(?<![\d.,])\d[\d.,]{0,24} ?(?:s\b|se[ckg]|ms|µs|milli|с|秒|[km]i?b\b|(?:\w+ )?quer(?:y|ies))")
_COPYRIGHT = _lazy(
    r"(?:©|^\(c\)(?= \d)|\bcopyright\b(?: ?©| \(c\))?)"
    r"(?P<owner>[^\d.;]{0,40}?)(?:19|20)\d\d(?: ?[-–—] ?(?:20)?\d\d|, 20\d\d)?\b"
)
_ID = _lazy(
    rf"(?<![a-z]){wording.ID_LABELS}(?: is)?[:=：]? ?#?(?=[\w+/=.:-]{{0,200}}\d|[a-f]{{8}}|[\w+/-]{{20}})"
    r"(?P<value>[a-z\d_+/=.:-]{4,2000})"
)
_UNREAD = _lazy(
    r"^[(\[]\d{1,3}\+?[)\]] ?|^[(\[]?\d{1,3} (?:new|unread)(?: \w+)?[)\]]? ?[-|·]? ?|^[•●] ?"
    r"|(?:(?<=inbox)|(?<=messages)|(?<=notifications)) \(\d{1,5}\+?\)| \(\d{1,5} (?:new|unread)\)"
)


def without_noise(text: str, *, is_row: bool = False, is_heading: bool = False) -> str:
    """`text` has single spaces and no emphasis. A table's row holds data, so less goes from it."""
    original = text
    text = _AGE().sub(_unless_in_sentence, text)
    text = _DAY().sub(_day, text)
    is_offer = is_row and PRICE.search(text) and "review" not in text.lower()
    if not is_offer:
        text = _COUNTER_AFTER_COLON().sub(_unless_in_sentence, text)
        text = _COUNTER_SENTENCE().sub(_unless_limited, text)
        text = _COUNTER().sub(_unless_named if is_heading else _unless_in_sentence, text)
        if text != original and not is_row:
            text = _LIKELY_COUNTER().sub(_unless_in_sentence, text)
    text = _ID().sub(_id, text)
    text = _COPYRIGHT().sub(_copyright, text)
    text = _LABELLED_CLOCK().sub(_clock, text)
    text = _COUNTDOWN().sub("", text)
    if len(text) > _STAMP_CHARS:
        return text
    if _RENDER_TIME().search(text):
        text = _STATISTIC().sub("", text)
    if not is_row and _MACHINE_TIME.search(text) and _is_date(text):
        return ""
    return text


def without_unread_count(title: str) -> str:
    return _UNREAD().sub("", title)


def is_todays_date(text: str) -> bool:
    """Whether it is written as a page's header writes the date: alone, and with a word for its day or month."""
    return _is_date(text) and bool(_WORD.search(text))


def _is_date(text: str) -> bool:
    """Whether it is only a date, a time of day or both."""
    return bool(_WHOLE_DATE().fullmatch(text)) and bool(_TIME_OF_DAY.search(text) or _FULL_DATE.search(text))


def _clause(match: re.Match[str]) -> tuple[str, str]:
    """What stands before and after the match in its sentence, cell or label, apart from other links."""
    before = match.string[max(match.start() - _STAMP_CHARS, 0) : match.start()]
    after = match.string[match.end() : match.end() + _STAMP_CHARS]
    before = _CLAUSE_EDGE.split(_LINK.sub("", before))[-1]
    after = _CLAUSE_EDGE.split(_LINK.sub("", after))[0]
    return before, after


def _unless_in_sentence(match: re.Match[str]) -> str:
    before, after = _clause(match)
    if _LIMIT().search(f"{before[-20:]} {after[:20]}"):
        return match[0]
    if match[0].split()[1:] == ["online"] and before.endswith(": "):
        return match[0]  # "Tickets: 50 online"
    is_label = len((before + after).encode(errors="replace")) <= _LABEL_BYTES
    if is_label and not _WORD.search(_LIKELY_COUNTER().sub("", _COUNTER().sub("", before + after))):
        return ""
    if _SENTENCE_END.search(after):
        is_byline = _POSTED().search(before) and (not _WORD.search(after) or after.startswith((" by ", " in ", ":")))
        return "" if is_byline else match[0]
    return "" if is_label or not after.strip() else match[0]


def _unless_named(match: re.Match[str]) -> str:
    """In a heading such as "Model 3 reviews", the number is part of a name."""
    before, _ = _clause(match)
    return match[0] if _WORD.search(before) else _unless_in_sentence(match)


def _unless_limited(match: re.Match[str]) -> str:
    before, after = _clause(match)
    is_rule = _LIMIT().search(f"{before[-20:]} {after[:20]}") or before.endswith(" be ")
    return match[0] if is_rule or len(before + after) > _LABEL_BYTES else ""


def _day(match: re.Match[str]) -> str:
    before, _ = _clause(match)
    return "" if not _WORD.search(before) or _POSTED().search(before) else match[0]


def _id(match: re.Match[str]) -> str:
    """A "Session: 10:00" is a time, and a "Token: 2000" an amount."""
    is_vague = match[0].lower().startswith(("session:", "token:", "request:"))
    is_random = len(match["value"]) >= _TOKEN_CHARS and not _TIME_OF_DAY.search(match["value"])
    return match[0] if is_vague and not is_random else ""


def _copyright(match: re.Match[str]) -> str:
    """The "Copyright Act of 1976" is no notice."""
    is_notice = "©" in match[0] or not match["owner"].strip()
    return f"©{match['owner']}" if is_notice else match[0]


def _clock(match: re.Match[str]) -> str:
    """As in "Page generated at 10:15", but not in "Breakfast is served at 7:30"."""
    date = match["date"]
    before, _ = _clause(match)
    has_time = bool(_TIME_OF_DAY.search(date))
    has_date = bool(_FULL_DATE.search(date))
    next_number = _NEXT_NUMBER.search(date)  # as in "Updated 10:15, 5 injured"
    rest = next_number[0] if next_number else ""
    if _MACHINE_TIME.search(date):
        return rest
    is_about_page = not _WORD.search(before) or _PAGE_AS_SUBJECT().search(before)
    is_meal = match[0].lower().startswith("served") and not has_date
    if not is_about_page or is_meal:
        return match[0]
    return rest if has_time or (has_date and not match["updated"]) else match[0]
