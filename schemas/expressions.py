"""Checks the CSS, XPath, JMESPath and regular expressions of a rule when a job is submitted.

Each check raises ValueError with what is wrong. The parsers are imported on first use, since most commands need none.
"""

import difflib
import re
from collections.abc import Iterable
from math import prod
from typing import Any

from crawlstream.schemas.patterns import UrlPattern

LONGEST_EXPRESSION = 4000
SCOPE = ":scope"
REGEX_NAMESPACE = "http://exslt.org/regular-expressions"

_ATTRIBUTE = re.compile(r"""(?s)((?:\\.|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\[|[^@\\"'\[])*+)@([^\s"'<>/=,]+)""")
_PSEUDO = re.compile(r"""(?s)(.*)::(?:text|attr\(\s*["']?([^\s"'()]+)["']?\s*\))""")
_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")
_NAME = r"[^\W\d][\w.-]*"
_PREFIX = re.compile(rf"({_NAME}):(?!:)")
_XPATH_TOKEN = re.compile(rf"(?:({_NAME}(?::{_NAME})?)\s*)?\((\s*\))?|[),]")
_MIN_REPEAT_COUNT = re.compile(r"(?<=(.))\{\s*+([0-9][0-9\s]*+)")
_MAX_REPEATS = 20_000
_ANY_COUNT = range(1000)
# By name, the numbers of arguments. libxml2 checks neither until a page makes it call the function.
_XPATH_FUNCTIONS = {
    name: counts
    for names, counts in {
        "last position true false text node comment": (0,),
        "count id boolean not lang sum floor ceiling round": (1,),
        "local-name namespace-uri name string string-length normalize-space number processing-instruction": (0, 1),
        "starts-with contains substring-before substring-after": (2,),
        "substring re:test": (2, 3),
        "translate": (3,),
        "re:replace": (4,),
        "concat": _ANY_COUNT[2:],
        "and or div mod": _ANY_COUNT,
    }.items()
    for name in names.split()
}


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message that offers the closest known word, or "" if none is close."""
    close = difflib.get_close_matches(word, list(known), 1)
    return f"; did you mean {close[0]}?" if close else ""


def split_attribute(text: str) -> tuple[str, str | None]:
    """Splits `a[href*="@"]@href` into its selector and its attribute. `@href` alone is about the item itself."""
    match = _ATTRIBUTE.fullmatch(text)
    return (match[1].strip() or SCOPE, match[2]) if match else (text, None)


def from_scrapy(selector: str) -> dict[str, str]:
    """Translates a final ::text or ::attr(name) into a field's keys. Any other selector gives none."""
    match = _PSEUDO.fullmatch(selector.strip())
    if not match or "::" in _LITERAL.sub("", match[1]):
        return {}
    before, attribute = match.groups()
    element = before.strip() or SCOPE
    of_descendants = before != before.rstrip()  # as in `div ::text`
    if attribute:
        return {"css": f"{element} *@{attribute}" if of_descendants else f"{element}@{attribute}"}
    if of_descendants or not before:
        return {"css": element}
    return {"css": element, "take": "own_text"}


def check_css(selector: str) -> None:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    if selector == SCOPE:
        return
    bare = _LITERAL.sub("", re.sub(r"(?s)\\.", "_", selector))
    try:
        # CSS closes what is left open, which would hide a typo.
        if bare.count("[") != bare.count("]") or bare.count("(") != bare.count(")") or "::" in bare or SCOPE in bare:
            raise ValueError
        LexborHTMLParser("").css(selector)
    except (ValueError, SelectolaxError):
        raise ValueError(f"{selector!r} is not a CSS selector{_css_hint(bare)}") from None


def _css_hint(selector: str) -> str:
    hints = {
        "::text": "::text can stand only once, at the end",
        "::attr": "::attr(name) can stand only once, at the end",
        ":contains": 'write :lexbor-contains("text"), or use xpath',
        SCOPE: f'{SCOPE} can only stand alone, and xpath = "./li" finds children',
        "/": 'XPath is written { xpath = "..." } in a job file',
    }
    return next((f"; {hint}" for mark, hint in hints.items() if mark in selector), "")


def xpath_prefixes(expression: str) -> set[str]:
    return set(_PREFIX.findall(_LITERAL.sub("''", expression)))


def check_xpath(expression: str) -> None:
    from lxml import etree

    namespaces = {prefix: f"urn:{len(prefix)}" for prefix in xpath_prefixes(expression)} | {"re": REGEX_NAMESPACE}
    try:
        compiled = etree.XPath(expression, namespaces=namespaces)
        _check_calls(_LITERAL.sub("''", expression))
        compiled(etree.Element("a"))
    except (etree.XPathError, ValueError, re.error) as error:
        raise ValueError(f"{expression!r} is not XPath 1.0 ({error})") from None


def _check_calls(expression: str) -> None:
    if "$" in expression:
        raise ValueError("there are no variables")
    calls: list[tuple[str | None, int]] = []  # a stack of open brackets: the function, and its arguments so far
    for token in _XPATH_TOKEN.finditer(expression):
        if "(" in token[0]:
            calls.append((token[1], 0 if token[2] else 1))
        if token[0] == "," and calls:
            name, count = calls.pop()
            calls.append((name, count + 1))
        elif token[0].endswith(")") and calls:
            name, count = calls.pop()
            if name and name not in _XPATH_FUNCTIONS:
                raise ValueError(f"it has no function {name}{suggestion(name, _XPATH_FUNCTIONS)}")
            if name and count not in _XPATH_FUNCTIONS[name]:
                raise ValueError(f"wrong number of arguments for {name}")
    if calls:
        raise ValueError("a bracket is not closed")


def check_jmespath(expression: str) -> None:
    import jmespath
    from jmespath.exceptions import JMESPathError
    from jmespath.functions import Functions

    functions: dict[str, Any] = vars(Functions)["FUNCTION_TABLE"]
    try:
        nodes: list[Any] = [jmespath.compile(expression).parsed]
    except (JMESPathError, RecursionError, ValueError) as error:
        cause = str(error).partition("\n")[0].removesuffix(":").removesuffix(", for expression")
        hint = '; a key such as "@type" or "next-page" needs double quotes' if re.search(r"[@-]\w", expression) else ""
        raise ValueError(f"{expression!r} is not JMESPath ({cause}){hint}") from None
    for node in nodes:
        nodes += [child for child in node["children"] if isinstance(child, dict)]
        if node["type"] == "slice" and node["children"][2] == 0:
            raise ValueError(f"{expression!r} has a slice with a step of 0")
        if node["type"] == "function_expression":
            name = node["value"]
            given = len(node["children"])
            if name not in functions:
                raise ValueError(f"JMESPath has no function {name}{suggestion(name, functions)}")
            signature = functions[name]["signature"]
            if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
                raise ValueError(f"{expression!r} has the wrong number of arguments for {name}")


def check_regex(pattern: str, replacement: str = "") -> None:
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{pattern!r} is not a regular expression ({error})") from None
    try:
        compiled.sub(replacement, "")
    except (re.error, IndexError) as error:
        raise ValueError(f"{replacement!r} cannot replace {pattern!r} ({error})") from None


def url_pattern(pattern: str) -> UrlPattern:
    """Checks and compiles one of a rule's `urls`."""
    if len(pattern) > LONGEST_EXPRESSION or "\n" in pattern:
        raise ValueError(f"a pattern for URLs must be one line of at most {LONGEST_EXPRESSION:,} characters")
    check_regex(pattern)
    # Estimates the length of the pattern with its counted repeats written out. Those after a group multiply.
    counts = [(before, int("".join(count.split())) or 1) for before, count in _MIN_REPEAT_COUNT.findall(pattern)]
    nested = prod(count for before, count in counts if before in ")}" or before.isspace())
    if nested * (1 + sum(count for before, count in counts if before != ")")) > _MAX_REPEATS:
        raise ValueError(f"{pattern!r} repeats more than a URL can")
    return UrlPattern(pattern, regex_syntax=True)
