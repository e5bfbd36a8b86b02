"""Finds a field's values on a page, and cleans them."""

import json
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.rules import builtins, elements
from crawlstream.agents.parse.rules.jsons import embedded_json, search
from crawlstream.agents.parse.rules.limits import Errors, Room, RuleError
from crawlstream.agents.parse.rules.page import Page
from crawlstream.agents.parse.rules.steps import clean
from crawlstream.schemas.rules import MAX_NESTING, SOURCES, TAKES, Field

_PAGE: Any = object()  # what the outermost fields look in


def is_missing(value: Any) -> bool:
    return value is None or value == [] or value == ""


def cause_of(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "it takes too much memory"
    return str(error) if isinstance(error, RuleError) else f"{type(error).__name__}: {error}"


class FieldReader:
    """`where` names a field in errors. The public methods note a failure there, and do not raise."""

    def __init__(self, page: Page, namespaces: tuple[tuple[str, str], ...], errors: Errors, room: Room) -> None:
        self.page, self.errors = page, errors
        self._namespaces = namespaces
        self._room = room

    def can_read(self, field: Field, where: str) -> bool:
        """Whether the body is of a kind that the field is written for."""
        page, source = self.page, field.source
        try:
            if source not in SOURCES or field.take not in TAKES:
                raise RuleError("this release does not know how to read it")
            if source == "builtin":
                return builtins.can_read(field.query, page)
            if source == "jmespath":
                return page.is_json
            return source == "header" or page.is_html or (source == "xpath" and page.is_xml)
        except Exception as error:
            self.errors.note(where, cause_of(error))
            return False

    def default(self, field: Field, where: str) -> Any:
        try:
            return None if field.default is None else self._room.admit(json.loads(field.default))
        except (ValueError, RecursionError):
            self.errors.note(where, "its default is not JSON")
            return None

    def read(self, field: Field, where: str, context: Any = _PAGE, depth: int = 0) -> Any:
        self._room.spend(len(field.name))
        failures: list[str] = []
        try:
            value = self._value(field, where, context, depth, failures)
        except Exception as error:
            value = None
            failures.append(cause_of(error))
        if value is None and field.many:
            value = []
        if field.required and not failures and is_missing(value):
            failures.append("it is required, but was not found")
        for cause in failures:
            self.errors.note(where, cause)
        return value

    def values(self, field: Field, failures: list[str], *, links: bool, whole: bool) -> list[Any]:
        """All that a `follow` finds. With `links`, an element stands for its href. With `whole`, an array is one."""
        found, is_list = self._matches(field, _PAGE, failures)
        if whole and is_list:
            return [found]
        texts = list(map(_link, found) if links else self._taken(field, found))
        cleaned = clean(texts, field.steps, self.page, failures)
        return cleaned if isinstance(cleaned, list) else [cleaned]

    def _value(self, field: Field, where: str, context: Any, depth: int, failures: list[str]) -> Any:
        if depth > MAX_NESTING:
            raise RuleError("its fields are nested too deep")
        found, is_list = self._matches(field, context, failures)
        joins = any(step.name == "join" for step in field.steps)
        many = (is_list or joins) if field.many is None else field.many
        if field.fields:
            items = [each for each in found if each is not None][: None if many else 1]
            items = [self._item(field, where, each, depth) for each in items if self._room.left()]
            return items if many else next(iter(items), None)
        values = self._taken(field, found)
        if not many:
            # With a regular expression, the first match is the first that it finds something in.
            searches = any(step.name == "regex" for step in field.steps)
            for each in values:
                value = clean(each, field.steps, self.page, failures)
                if value is not None or failures or not searches:
                    return self._room.admit(value)
            return None
        return self._room.admit(clean(list(values), field.steps, self.page, failures))

    def _item(self, field: Field, where: str, context: Any, depth: int) -> dict[str, Any]:
        item = {}
        for inner in field.fields:
            place = f"{where}.{inner.name[:100]}"
            value = self.read(inner, place, context, depth + 1)
            item[inner.name] = self.default(inner, place) if inner.default and is_missing(value) else value
        return item

    def _matches(self, field: Field, context: Any, failures: list[str]) -> tuple[list[Any], bool]:
        """Elements or values, and whether they are a list by nature, as an array is and matches of CSS are not."""
        if field.source in ("css", "xpath"):
            found = self._css(field, context) if field.source == "css" else self._xpath(field, context)
            if field.attribute:
                found = [text for node in found if (text := elements.attribute(node, field.attribute)) is not None]
            return self._in_scripts(field, found, failures) if field.jmespath else (found, False)
        if field.source == "jmespath":
            value = search(field.query, self.page.json if context is _PAGE else _as_json(context))
        else:
            value = (builtins.header if field.source == "header" else builtins.read)(field.query, self.page)
            if field.jmespath and value is not None:
                value = search(field.jmespath, _parsed(value) if isinstance(value, str) else value)
        return _listed(value)

    def _in_scripts(self, field: Field, found: list[Any], failures: list[str]) -> tuple[list[Any], bool]:
        """Scripts that hold no JSON are passed over, unless none does."""
        values, problems = [], []
        for node in found:
            try:
                value = search(field.jmespath or "", _parsed(str(_take(node))))
            except RuleError as error:
                problems.append(str(error))
                continue
            if not is_missing(value) and not field.many:
                return _listed(value)
            values += _listed(value)[0]
        if len(problems) == len(found):
            failures += problems[:1]
        return values, False

    def _css(self, field: Field, context: Any) -> list[Any]:
        if not (context is _PAGE or isinstance(context, LexborNode)):
            raise RuleError("css can look only in an HTML element")
        return elements.select(
            self.page.html if context is _PAGE else context, field.query, inside=context is not _PAGE
        )

    def _xpath(self, field: Field, context: Any) -> list[Any]:
        from crawlstream.agents.parse.rules.xpaths import XmlElement, evaluate

        page = self.page
        if context is not _PAGE and not isinstance(context, LexborNode | XmlElement):
            raise RuleError("xpath can look only in an element")
        if not page.is_html:
            start = page.xml.root(self._namespaces) if context is _PAGE else context
            return evaluate(field.query, start, page.xml.prefixes | dict(self._namespaces))
        mirror = page.mirror
        found = evaluate(field.query, mirror.root if context is _PAGE else mirror.elements[context.mem_id], {})
        return [mirror.nodes.get(each, each) for each in found]

    def _taken(self, field: Field, found: list[Any]) -> Iterator[Any]:
        """Nested elements repeat each other's text, so together they can hold far more than the page."""
        chars = 0
        for each in found:
            yield (value := _take(each, field.take))
            chars += len(value) if isinstance(value, str) and value is not each else 0
            if self._room.outgrown(chars):
                return


def _take(found: Any, what: str = "text") -> Any:
    if isinstance(found, LexborNode):
        return elements.take(found, what)
    if _is_value(found):
        return found
    from crawlstream.agents.parse.rules.xpaths import take

    return take(found, what)


def _link(found: Any) -> Any:
    if _is_value(found):
        return found
    if not isinstance(found, LexborNode):
        return found.get("href") or _take(found)
    href = elements.attribute(found, "href")
    return elements.attribute(found, "src") if href is None else href


def _is_value(found: Any) -> bool:
    return found is None or isinstance(found, str | int | float | list | dict)


def _listed(value: Any) -> tuple[list[Any], bool]:
    return (value, True) if isinstance(value, list) else ([] if value is None else [value], False)


def _parsed(text: str) -> Any:
    try:
        return embedded_json(text)
    except RuleError as error:
        raise RuleError(f"what it found {error}") from None


def _as_json(context: Any) -> Any:
    return context if _is_value(context) else _parsed(_take(context))
