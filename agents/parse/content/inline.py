"""Writes the text of one paragraph, heading or cell as Markdown: its emphasis, code, links and escapes."""

import re
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from crawlstream.agents.parse.content.code_blocks import longest_backtick_run


@dataclass(eq=False)
class Link:
    """An `a` element. One around a whole card is written on the card's first text and first heading only."""

    destination: str
    written: bool = False
    written_in_heading: bool = False


class Style(NamedTuple):
    """How a run of text is shown. `kind` is "text", "code", or "markdown" for what needs no escapes."""

    link: Link | None = None
    emphasis: str = ""  # the opening marks, such as "**"
    kind: str = "text"


Run = tuple[Style, str]

# An underscore inside a word, and a `<` or `&` that starts no tag or entity, mean nothing to Markdown.
_SPECIAL = re.compile(
    r"[\\`*\[\]<&_~](?:(?<![<&_])|(?<=<)(?![\s\d=])|(?<=&)(?=#?\w+;|#?\w*$)|(?<=_)(?![^\W_])|(?<![^\W_]_)(?<=_))"
)
_BLOCK_START = re.compile(r"#{1,6}(?= |$)|>|[-+](?= |$)|[-=][-= ]*$|[|:-][|: -]+$|\d{1,9}(?=[.)](?: |$))")
_UNSAFE_IN_DESTINATION = re.compile(r"[\x00-\x20()<>\\|`\x7f]")
_ENTITY = re.compile(r"&(?=#?\w+;)")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff]")


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: "\\" + match[0], text)


def escape_block_start(line: str) -> str:
    """Keeps a line of prose from being read as a heading, a quotation, a list item or a rule."""
    match = _BLOCK_START.match(line)
    if match is None:
        return line
    position = match.end() if line[0].isdigit() else 0
    return f"{line[:position]}\\{line[position:]}"


def destination(url: str) -> str:
    url = _UNSAFE_IN_DESTINATION.sub(lambda match: f"%{ord(match[0]):02X}", url)
    return _ENTITY.sub(r"\\&", url) if ";" in url else url


def write_line(runs: list[Run], *, heading: bool = False) -> str:
    if len(runs) == 1 and runs[0][0].link is None:
        return " ".join(_write_emphasis(runs).split())
    pieces: list[str] = []
    for link, linked in _group_by_link(runs):
        text = _write_emphasis(linked)
        if link is not None and text.strip() and (not link.written or (heading and not link.written_in_heading)):
            link.written = any(style.kind != "markdown" and words.strip() for style, words in linked)
            link.written_in_heading = heading
            if pieces and pieces[-1].endswith("!"):
                pieces[-1] = pieces[-1][:-1] + "\\!"
            text = _enclose(text, "[", f"]({link.destination})")
        pieces.append(text)
    return " ".join("".join(pieces).split())


def _group_by_link(runs: list[Run]) -> list[tuple[Link | None, list[Run]]]:
    """Neighbours of one style are joined, so that an escape sees `&` and `amp;` together."""
    groups: list[tuple[Link | None, list[Run]]] = []
    for style, same in groupby(runs, itemgetter(0)):
        run = (style, "".join(map(itemgetter(1), same)))
        if groups and groups[-1][0] is style.link:
            groups[-1][1].append(run)
        else:
            groups.append((style.link, [run]))
    return groups


def _write_emphasis(runs: list[Run]) -> str:
    """Emphasis is left out where Markdown would show its marks as text, as in `**Note:**this`."""
    if len(runs) == 1 and not runs[0][0].emphasis:
        return _write_run(runs[0])
    groups = groupby(runs, lambda run: run[0].emphasis)
    spans = [(marks, "".join(map(_write_run, group))) for marks, group in groups]
    pieces = []
    before = " "
    for number, (marks, text) in enumerate(spans):
        after = spans[number + 1][1][:1] if number + 1 < len(spans) else " "
        if marks and text.strip() and _can_mark(text[0], before, marks) and _can_mark(text[-1], after, marks):
            text = _enclose(text, marks, marks[::-1])
        elif before == "`" and text.startswith("`"):
            text = " " + text
        pieces.append(text)
        before = text[-1:] or before
    return "".join(pieces)


def _can_mark(inside: str, outside: str, marks: str) -> bool:
    if inside.isspace():
        return True
    is_one_delimiter = len(set(marks)) == 1
    return outside not in {"*", "~"} and (not outside.isalnum() or (inside.isalnum() and is_one_delimiter))


def _write_run(run: Run) -> str:
    style, text = run
    if style.kind == "markdown" or text.isspace():
        return text
    text = _INVISIBLE.sub("", text)
    if style.kind == "text" or not text.strip():
        return escape(text)
    if "`" not in text:
        return _enclose(text, "`", "`")
    ticks = "`" * (longest_backtick_run(text) + 1)
    return _enclose(text, ticks + " ", " " + ticks)


def _enclose(text: str, opening: str, closing: str) -> str:
    """White space at either end stays outside the marks."""
    before = " " if text[0].isspace() else ""
    after = " " if text[-1].isspace() else ""
    return f"{before}{opening}{text.strip()}{closing}{after}"
