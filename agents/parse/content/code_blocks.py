"""Reduces each block of code, however a highlighter wrote it, to a `pre` with its text and its language."""

import re

from crawlstream.agents.parse.dom import Element, Text

# These hold only the numbers. Some names also mark whole lines or blocks, so the text is checked too.
_GUTTER_NAME = re.compile(r"line-?_?n(?:o|um)|gutter|blob-num|\bln[ts]?\b|\b(?:gl|nums)\b", re.IGNORECASE)
_NUMBER_NAME = re.compile(r"\bnum\b", re.IGNORECASE)  # of a line's number, or of a number in the code
_NUMBERS = re.compile(r"[\d\s.:|]*")
_MAY_BE_GUTTER = '[class], [aria-hidden], [style*="user-select"]'
_CONTROLS = 'button, [role="button"], .copy, .copy-button, .copybutton, .copy-btn, .copy-code, .copy-code-button'
_COPY_LABEL = re.compile(r"\s*(?:(?:copy|copied)(?: code| to clipboard)?!?\s*)+", re.IGNORECASE)
# Editors and highlighters that make a block of code without a `pre` around it.
_WITHOUT_PRE = (
    "div:is(.cm-content, .CodeMirror-code, .syntaxhighlighter, .crayon-pre, .urvanov-syntax-highlighter-pre),"
    " table.highlight:has(.blob-code), table.hljs-ln,"
    ' code[style*="white-space:pre;"]:has(br, div), code[style*="white-space: pre;"]:has(br, div), div > code:has(div)'
)
_LINE_TAGS = frozenset({"div", "p", "li", "tr", "pre"})
_LINE_CLASSES = frozenset({"line", "code-line", "token-line", "ec-line"})
_LANGUAGE_CLASS = re.compile(
    r"(?:^|\s)(?:(?:language|lang|highlight-source|highlight)-|brush:\s*|sourceCode )([\w+#-]+)"
)
# Hexo and highlight.js give the bare name as a second class.
_SECOND_CLASS = re.compile(r"(?:highlight|hljs) ([a-z][a-z\d+#]*)")
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}")
_NO_LANGUAGE = frozenset(
    {"default", "none", "plain", "plaintext", "nohighlight", "undefined", "wrapper", "container", "block"}
)
_WRAPPER_LEVELS = 3


def rewrite_code_blocks(root: Element) -> None:
    for block in root.select(_WITHOUT_PRE):
        if block.closest("pre") is None:
            block.tag = "pre"
    blocks = [block for block in root.iter_elements(("pre", "xmp", "listing")) if not _is_nested(block)]
    for table in dict.fromkeys(block.closest("table") for block in blocks):
        if table is not None:
            _remove_gutter_column(table)
    for block in blocks:
        language = _language(block)
        _remove_labels(block, language)
        if next(block.iter_elements(), None) is not None:
            block.remove(_CONTROLS)
            _remove_line_numbers(block)
            block.text = _text(block)
        block.tag = "pre"
        block.attrs["data-language"] = language


def fenced(block: Element) -> list[str]:
    """The lines of Markdown for a block that `rewrite_code_blocks` has been over. There are none if it is blank."""
    code = block.text.replace("\r\n", "\n").replace("\r", "\n").strip("\n").rstrip()
    if not code:
        return []
    fence = "`" * max(3, longest_backtick_run(code) + 1)
    return [fence + (block.attr("data-language") or ""), *code.split("\n"), fence]


def longest_backtick_run(code: str) -> int:
    return max(map(len, re.findall("`+", code)), default=0)


def _is_nested(block: Element) -> bool:
    parent = block.parent
    return isinstance(parent, Element) and parent.closest("pre") is not None


def _remove_gutter_column(table: Element) -> None:
    """Many highlighters make a table of one row, with the numbers in its first cell and the code in its second."""
    cells = table.select("td, th")
    if len(cells) != 2 or not _NUMBERS.fullmatch(cells[0].text) or not cells[1].select_one("pre"):
        return
    gutter = cells[0]
    numbers = gutter.text.split()
    is_bare = next(gutter.iter_elements(), None) is None and not _GUTTER_NAME.search(gutter.attr("class") or "")
    is_datum = is_bare and len(numbers) == 1 and numbers != ["1"]
    if not is_datum:
        gutter.extract()


def _remove_labels(block: Element, language: str) -> None:
    """Beside a block may stand a label to copy it by, the name of its language, and its line numbers."""
    for sibling in (block.previous_sibling, block.next_sibling):
        if not isinstance(sibling, Element) or sibling.tag not in {"div", "span", "a"}:
            continue
        text = sibling.text
        is_gutter = _GUTTER_NAME.search(sibling.attr("class") or "") and _NUMBERS.fullmatch(text)
        is_language = sibling.has_class("lang") and text.lower() == language
        if is_gutter or is_language or _COPY_LABEL.fullmatch(text):
            sibling.extract()


def _remove_line_numbers(block: Element) -> None:
    for element in block.select(_MAY_BE_GUTTER):
        names = element.attr("class") or ""
        named = _GUTTER_NAME.search(names) or (_NUMBER_NAME.search(names) and _starts_line(element))
        unselectable = element.attr("aria-hidden") == "true" or "user-select" in (element.attr("style") or "")
        if (named or (unselectable and not element.text.isspace())) and _NUMBERS.fullmatch(element.text):
            element.extract()


def _starts_line(element: Element) -> bool:
    before = element.previous_sibling
    if before is None or element.tag != "span":
        return True
    return before.text.endswith("\n") or (isinstance(before, Element) and before.tag == "br")


def _text(block: Element) -> str:
    """The text with a line break for each `br`, and after each element that is a line and has none of its own."""
    for line_break in list(block.iter_elements("br")):
        line_break.replace_with(Text("\n"))
    lines = block.select(", ".join([*_LINE_TAGS, *(f".{name}" for name in _LINE_CLASSES), "span[data-line]"]))
    for line in reversed(lines):
        following = line.next_sibling
        breaks_after = isinstance(following, Text) and following.data.startswith("\n")
        if not breaks_after and not line.text.endswith("\n"):
            line.append(Text("\n"))
        before = line.previous_sibling
        if line.tag in _LINE_TAGS and isinstance(before, Text) and before.data.rpartition("\n")[2].strip():
            before.data += "\n"
    return block.text.replace("\xa0", " ")


def _language(block: Element) -> str:
    """It is named on the `code` inside, on the block, or on one of its nearest wrappers."""
    element: object = block
    candidates = block.select("code")[:1]
    while isinstance(element, Element) and len(candidates) <= _WRAPPER_LEVELS + 1:
        if element.tag not in {"td", "tr", "tbody"}:
            candidates.append(element)
        element = element.parent
    for candidate in candidates:
        classes = candidate.attr("class") or ""
        by_class = _LANGUAGE_CLASS.search(classes)
        if by_class is None and candidate.tag in {"figure", "code"}:
            by_class = _SECOND_CLASS.fullmatch(classes)
        name = by_class[1] if by_class else ""
        if candidate == block or candidate.tag not in {"html", "body", "main", "article"}:
            name = candidate.attr("data-language") or candidate.attr("data-lang") or name
            if _LANGUAGE.fullmatch(name) and name.lower() not in _NO_LANGUAGE:
                return name.lower()
    return ""
