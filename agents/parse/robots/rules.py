"""Reads robots.txt (RFC 9309) for one robot."""

import codecs
import math
import re
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from crawlstream.agents.parse.robots.matching import Matcher, TooCostlyError
from crawlstream.agents.parse.robots.usage_lines import read_usage_lines
from crawlstream.agents.parse.robots.usage_paths import PathStatements
from crawlstream.schemas.headers import product_token
from crawlstream.schemas.urls import STRAY_BYTES

MAX_ROBOTS_BYTES = 512_000

_LONGEST_QUOTED = 200
# The RFC has only letters, "_" and "-", but robots are called MJ12bot and archive.org_bot.
# The misspellings, a longer word (`Disallowed:`) and a missing colon are what Google's parser accepts.
_RECORD = re.compile(
    r"""\n[ \t\v\f]*+
    (?: (?P<agent>user[- ]?agent) | (?P<allow>allow) | (?P<disallow>diss?all?ow|diasllow|disallaw)
      | (?P<delay>crawl[- ]?delay) | (?P<sitemap>site-?map)
      | (?P<signal>content-signal) | (?P<usage>content-usage) )
    [a-z]*+ (?: [ \t]*+: | [ \t]++ (?= [^\s#]++ [ \t]*+ [#\n] ) )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_SECONDS = re.compile(r"\+?(\d++(?:[.,]\d*+)?|[.,]\d++)\s*+(?:s|secs?|seconds?)?;?", re.ASCII | re.IGNORECASE)
_UTF8_MARKS = re.compile(rb"(?:\xef\xbb\xbf)*+(?:\xef\xbb?)?")  # a part of one too, as Google's parser does

_MAX_BYTES = 12 * 2**20  # of the files themselves
_ENTRY_BYTES = 100


@dataclass(slots=True)
class Rules:
    """What one robots.txt asks of one robot. `Rules()` allows everything."""

    crawl_delay: float | None = None
    sitemaps: list[str] = field(default_factory=list)
    _matcher: Matcher | None = None
    usage: list[PathStatements] = field(default_factory=list)

    def refusal(self, target: str) -> str | None:
        """The line that forbids this path and query of a canonical URL, or None if it is allowed."""
        if self._matcher is None or target == "/robots.txt":
            return None
        try:
            rule = self._matcher.deciding_rule(target)
        except TooCostlyError:
            return "too many wildcard rules to check against a URL of this length"
        if rule is None or rule.allows:
            return None
        cut = "..." if len(rule.written) > _LONGEST_QUOTED else ""
        return f"line {-rule.minus_line}: Disallow: {_readable(rule.written[:_LONGEST_QUOTED])}{cut}"


class StrictestRules(Rules):
    """The rules for a robot that goes by several names: a URL must be allowed for every one of them."""

    def __init__(self, each: list[Rules]) -> None:
        super().__init__(max(rules.crawl_delay or 0.0 for rules in each) or None, each[0].sitemaps)
        self.usage = [lines for rules in each for lines in rules.usage]
        self._each = each

    def refusal(self, target: str) -> str | None:
        return next(filter(None, (rules.refusal(target) for rules in self._each)), None)


@dataclass(slots=True)
class _Group:
    """All the groups that name one robot, merged."""

    lines: list[tuple[int, bool, str]] = field(default_factory=list)
    delay: float | None = None
    signals: list[str] = field(default_factory=list)  # the values of Content-Signal
    usages: list[str] = field(default_factory=list)  # and of Content-Usage


def parse_robots(body: bytes, token: str) -> Rules:
    """Any bytes are a valid file: lines that mean nothing are skipped."""
    token = token.lower()
    groups: dict[str, _Group] = {}
    sitemaps: dict[str, None] = {}
    # Only a rule ends a group's list of agents (2.2.4), yet other lines are meant for the agents just above them.
    rule_agents: set[str] = set()
    nearest_agents: set[str] = set()
    stray_signals: list[str] = []  # those above the first group
    after_agent = after_rule = after_other = False
    for number, kind, value in _records(_text(body)):
        if kind == "agent":
            after_agent = True
            if after_rule:
                rule_agents.clear()
            if after_rule or after_other:
                nearest_agents.clear()
            after_rule = after_other = False
            name = "*" if value[:2] in ("*", "* ", "*\t") else product_token(value)
            if name and name in ("*", token):
                groups.setdefault(name, _Group())
                rule_agents.add(name)
                nearest_agents.add(name)
        elif kind == "sitemap":
            if value:
                sitemaps[_readable(value)] = None
        elif kind == "delay":
            after_other = True
            seconds = _seconds(value) if nearest_agents else None
            if seconds is not None:
                for name in nearest_agents:
                    groups[name].delay = max(seconds, groups[name].delay or 0.0)
        elif kind == "signal" and not after_agent:
            stray_signals.append(value)
        elif kind == "signal":
            after_other = True
            for name in nearest_agents:
                groups[name].signals.append(value)
        elif kind == "usage":
            after_rule = True  # its draft makes it a rule
            for name in nearest_agents:
                groups[name].usages.append(value)
        else:
            after_rule = True
            if value.startswith(("/", "*")):
                for name in rule_agents:
                    groups[name].lines.append((number, kind == "allow", value))
    group = groups.get(token) or groups.get("*") or _Group()
    forbids = any(not allows for _, allows, _ in group.lines)
    usage = read_usage_lines(group.signals or stray_signals, group.usages)
    return Rules(group.delay, list(sitemaps), Matcher(group.lines) if forbids else None, usage)


def _text(body: bytes) -> str:
    """The file's UTF-8 bytes as Latin-1, so that any byte survives, with a newline before and after each line."""
    cut = len(body) >= MAX_ROBOTS_BYTES  # a download that stopped at the limit has exactly this length
    body = body[:MAX_ROBOTS_BYTES]
    if body.startswith(codecs.BOM_UTF16_LE) or (body[1:4:2] == b"\0\0" and body[0]):
        body = body.decode("utf-16-le", "replace").encode()
    elif body.startswith(codecs.BOM_UTF16_BE) or (body[0:4:2] == b"\0\0" and body[1]):
        body = body.decode("utf-16-be", "replace").encode()
    text = _UTF8_MARKS.sub(b"", body, count=1).decode("latin-1").replace("\r\n", "\n").replace("\r", "\n")
    if cut:
        text = text[: text.rfind("\n") + 1]
    return f"\n{text}\n"


def _records(text: str) -> Iterator[tuple[int, str | None, str]]:
    """The line number, kind and value of each line that has a known key."""
    number = counted = 0
    for record in _RECORD.finditer(text):
        start = record.end()
        number += text.count("\n", counted, start)
        counted = start
        value = text[start : text.index("\n", start)].partition("#")[0]
        yield number, record.lastgroup, value.strip(" \t\v\f\0")


def _seconds(value: str) -> float | None:
    match = _SECONDS.fullmatch(value)
    seconds = float(match[1].replace(",", ".")) if match else math.nan
    return seconds if math.isfinite(seconds) else None


def _readable(value: str) -> str:
    """UTF-8 as text, and other bytes as escapes."""
    if value.isascii():
        return value
    return value.encode("latin-1").decode(errors="surrogateescape").translate(STRAY_BYTES)


def _parse(body: bytes, token: str) -> Rules:
    each = [parse_robots(body, name) for name in token.split(" ")]
    return each[0] if len(each) == 1 else StrictestRules(each)


class RulesCache:
    """A least-recently-used cache of `Rules`, by the digest of the file and the robot's product token.

    A `token` may be several tokens with spaces between them, and then the strictest of their rules holds.
    """

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[bytes, str], tuple[Rules, int]] = OrderedDict()
        self._size = 0

    def get(self, digest: bytes, token: str) -> Rules | None:
        key = digest, token
        entry = self._entries.get(key)
        if entry is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def parse(self, digest: bytes, token: str, body: bytes) -> Rules:
        rules = self.get(digest, token)
        if rules is None:
            rules = _parse(body, token)
            size = (len(body) + _ENTRY_BYTES) * len(token.split(" "))
            self._entries[digest, token] = rules, size
            self._size += size
            while self._size > _MAX_BYTES:
                _, (_, evicted_size) = self._entries.popitem(last=False)
                self._size -= evicted_size
        return rules
