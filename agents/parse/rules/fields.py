"""Reads a field from a page: selects its matches, takes their text, and runs the clean-up steps."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from crawlstream.agents.parse.dom import Element
from crawlstream.agents.parse.rules import builtin_fields, elements
from crawlstream.agents.parse.rules.fragments import html_in, is_in_fragment
from crawlstream.agents.parse.rules.json_values import as_list, embedded_json, search
from crawlstream.agents.parse.rules.limits import MAX_NAME_CHARS, FieldErrors, RuleError, SizeBudget
from crawlstream.agents.parse.rules.page import Page
from crawlstream.agents.parse.rules.steps import run_steps
from crawlstream.schemas.rules import MAX_NESTING, SOURCES, TAKES, Field

# The context of a top-level field. That of a nested field is one match of its parent: an element or a JSON value.
WHOLE_PAGE: Any = object()


def is_missing(value: Any) -> bool:
    return value is None or value == [] or value == ""


def describe_error(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "it takes too much memory"
    return str(error) if isinstance(error, RuleError) else f"{type(error).__name__}: {error}"


class FieldReader:
    """Reads the fields of one rule from one page, for `apply_rules`.

    A method that takes a `label` does not raise. It adds any failure to `errors`, under that name for the field.
    """

    def __init__(
        self, page: Page, namespaces: tuple[tuple[str, str], ...], errors: FieldErrors, budget: SizeBudget
    ) -> None:
        self.page = page
        self.errors = errors
        self._namespaces = namespaces
        self._budget = budget

    def can_read(self, field: Field, label: str) -> bool:
        """Whether the body is of a kind that the field is written for."""
        page = self.page
        source = field.source
        try:
            if source not in SOURCES or field.take not in TAKES:
                raise RuleError("this release does not know how to read it")
            if source == "builtin":
                return builtin_fields.can_read(field.query, page)
            if source == "jmespath":
                return page.is_json
            if self._is_html_in_json(field, WHOLE_PAGE):
                return True
            return source == "header" or page.is_html or (source == "xpath" and page.is_xml)
        except Exception as error:
            self.errors.add(label, describe_error(error))
            return False

    def default(self, field: Field, label: str) -> Any:
        try:
            return None if field.default is None else self._budget.fit(json.loads(field.default))
        except (ValueError, RecursionError):
            self.errors.add(label, "its default is not JSON")
            return None

    def read(self, field: Field, label: str, context: Any = WHOLE_PAGE, depth: int = 0) -> Any:
        """The field's value, without its default."""
        self._budget.charge_name(field.name)
        failures: list[str] = []
        try:
            value = self._value(field, label, context, depth, failures)
        except Exception as error:
            value = None
            failures.append(describe_error(error))
        if value is None and field.many:
            value = []
        if field.required and not failures and is_missing(value):
            failures.append("it is required, but was not found")
        for cause in failures:
            self.errors.add(label, cause)
        return value

    def values(self, field: Field, failures: list[str], *, as_links: bool, array_as_one: bool) -> list[Any]:
        """Every value that a `follow` finds. With `as_links`, an element stands for its href."""
        matches, is_array = self.matches(field, WHOLE_PAGE, failures)
        if array_as_one and is_array:
            return [matches]
        return self.values_of(field, matches, failures, as_links=as_links)

    def values_of(self, field: Field, matches: list[Any], failures: list[str], *, as_links: bool) -> list[Any]:
        texts = list(map(_href, matches) if as_links else self._take_each(field, matches))
        return as_list(run_steps(texts, field.steps, self.page, failures))

    def finds(self, field: Field, context: Any) -> bool:
        """Whether the field selects anything in an element or a JSON value. One for another kind of item does not."""
        is_for_json = field.source == "jmespath" and not _is_css_in_fragment(field, context)
        if is_for_json and not _is_json_value(context):
            return False
        try:
            return bool(self.matches(field, context, [])[0])
        except RuleError:
            return False

    def _value(self, field: Field, label: str, context: Any, depth: int, failures: list[str]) -> Any:
        if depth > MAX_NESTING:
            raise RuleError("its fields are nested too deep")
        matches, is_array = self.matches(field, context, failures)
        many = field.many
        if many is None:
            many = is_array or any(step.name == "join" for step in field.steps)
        if field.fields:
            contexts = [match for match in matches if match is not None]
            if not many:
                contexts = contexts[:1]
            items = [self._item(field, label, each, depth) for each in contexts if self._budget.has_room()]
            return items if many else next(iter(items), None)
        values = self._take_each(field, matches)
        if many:
            return self._budget.fit(run_steps(list(values), field.steps, self.page, failures))
        # With a `regex` step, the first match is the first one in which the step finds something.
        has_regex = any(step.name == "regex" for step in field.steps)
        for each in values:
            value = run_steps(each, field.steps, self.page, failures)
            if value is not None or failures or not has_regex:
                return self._budget.fit(value)
        return None

    def _item(self, field: Field, label: str, context: Any, depth: int) -> dict[str, Any]:
        """The nested fields of one match."""
        item = {}
        for inner in field.fields:
            inner_label = f"{label}.{inner.name[:MAX_NAME_CHARS]}"
            value = self.read(inner, inner_label, context, depth + 1)
            item[inner.name] = self.default(inner, inner_label) if inner.default and is_missing(value) else value
        return item

    def matches(self, field: Field, context: Any, failures: list[str]) -> tuple[list[Any], bool]:
        """The elements or values that the field selects, and whether they are the items of one JSON array."""
        if _is_css_in_fragment(field, context):
            field = replace(field, source="css")
        if self._is_html_in_json(field, context):
            data = self.page.json if context is WHOLE_PAGE else context
            roots = html_in(search(field.jmespath, data) if field.jmespath else data)
            return [match for root in roots for match in self._select(field, root)], False
        if field.source in ("css", "xpath"):
            matches = self._select(field, context)
            if field.jmespath:
                return self._search_scripts(field, matches, failures)
            return matches, False
        if field.source == "jmespath":
            data = self.page.json if context is WHOLE_PAGE else _as_json(context)
            return _as_matches(search(field.query, data))
        read = builtin_fields.header if field.source == "header" else builtin_fields.read
        value = read(field.query, self.page)
        if field.jmespath and value is not None:
            value = search(field.jmespath, _parse_json(value) if isinstance(value, str) else value)
        return _as_matches(value)

    def _is_html_in_json(self, field: Field, context: Any) -> bool:
        """Whether its CSS or XPath is for the HTML in a JSON text: the one that its JMESPath finds, or its item."""
        if field.source not in ("css", "xpath"):
            return False
        if context is WHOLE_PAGE:
            return field.jmespath is not None and self.page.is_json
        if field.jmespath:
            return isinstance(context, dict | list)
        return isinstance(context, str) and ("<" in context or not context)

    def _select(self, field: Field, context: Any) -> list[Any]:
        matches = self._css(field, context) if field.source == "css" else self._xpath(field, context)
        if not field.attribute:
            return matches
        attributes = (node.attr(field.attribute) for node in matches)
        return [text for text in attributes if text is not None]

    def _search_scripts(self, field: Field, scripts: list[Any], failures: list[str]) -> tuple[list[Any], bool]:
        """Runs the field's JMESPath on the JSON in each match. It is a failure only if none of them holds JSON."""
        values: list[Any] = []
        problems = []
        for script in scripts:
            try:
                value = search(field.jmespath or "", _parse_json(str(_take(script))))
            except RuleError as error:
                problems.append(str(error))
                continue
            matches, is_array = _as_matches(value)
            if not is_missing(value) and not field.many:
                return matches, is_array
            values += matches
        if len(problems) == len(scripts):
            failures += problems[:1]
        return values, False

    def _css(self, field: Field, context: Any) -> list[Any]:
        if context is WHOLE_PAGE:
            return elements.select(self.page.html, field.query)
        if not isinstance(context, Element):
            raise RuleError("css can look only in an HTML element")
        return elements.select(context, field.query)

    def _xpath(self, field: Field, context: Any) -> list[Any]:
        page = self.page
        if context is not WHOLE_PAGE and _is_json_value(context):
            raise RuleError("xpath can look only in an element")
        if page.is_html or isinstance(context, Element):
            return elements.evaluate(field.query, page.html if context is WHOLE_PAGE else context)
        from crawlstream.agents.parse.rules.xml_xpath import evaluate  # most rules need no lxml

        start = page.xml.root(self._namespaces) if context is WHOLE_PAGE else context
        return evaluate(field.query, start, page.xml.prefixes | dict(self._namespaces))

    def _take_each(self, field: Field, matches: list[Any]) -> Iterator[Any]:
        """Stops at the size limit, since nested elements repeat each other's text and can hold more than the page."""
        chars = 0
        for match in matches:
            if isinstance(match, Element) and field.take != "text":
                value = elements.take(match, field.take, self.page.source)
            elif isinstance(match, Element):
                value = elements.visible_text(match, for_number=_starts_with_number(field))
            else:
                value = _take(match, field.take)
            yield value
            if isinstance(value, str) and value is not match:
                chars += len(value)
            if self._budget.is_too_long(chars):
                return


def _is_css_in_fragment(field: Field, context: Any) -> bool:
    """A text such as `h2` is stored as JMESPath if its parent has both. Within HTML from JSON, it was meant as CSS."""
    return field.source == "jmespath" and isinstance(context, Element) and is_in_fragment(context)


def _starts_with_number(field: Field) -> bool:
    return next((step.name for step in field.steps if step.name != "trim"), None) == "number"


def _take(match: Any, what: str = "text") -> Any:
    """The text of an HTML element, or `what` of an XML element. A JSON value is returned as it is."""
    if isinstance(match, Element):
        return elements.visible_text(match)
    if _is_json_value(match):
        return match
    from crawlstream.agents.parse.rules.xml_xpath import take

    return take(match, what)


def _href(match: Any) -> Any:
    if _is_json_value(match):
        return match
    if not isinstance(match, Element):
        return match.get("href") or _take(match)
    href = match.attr("href")
    return match.attr("src") if href is None else href


def _is_json_value(match: Any) -> bool:
    return match is None or isinstance(match, str | int | float | list | dict)


def _as_matches(value: Any) -> tuple[list[Any], bool]:
    """A JSON value in the form that `FieldReader.matches` returns."""
    if isinstance(value, list):
        return value, True
    if value is None:
        return [], False
    return [value], False


def _parse_json(text: str) -> Any:
    try:
        return embedded_json(text)
    except RuleError as error:
        raise RuleError(f"what it found {error}") from None


def _as_json(context: Any) -> Any:
    return context if _is_json_value(context) else _parse_json(_take(context))
