"""Fills in an HTML form as a browser does, by the HTML Standard's "constructing the entry list". No script runs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import quote_plus

from crawlstream.agents.parse.dom import Element, is_html_element

URLENCODED = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
# ASP.NET's `__doPostBack` sets this field and submits the form with no button.
EVENT_TARGET = "__EVENTTARGET"

# By name: one value, several, or None to leave the field out.
Overrides = Mapping[str, str | Sequence[str] | None]

_CONTROLS = "input, select, textarea, button"
_TABLE_PARTS = ("table", "thead", "tbody", "tfoot", "tr")
_SPACES = re.compile(r"[ \t\n\f\r]+")
_LINE_BREAK = re.compile(r"\r\n?|\n")


class FilledForm(NamedTuple):
    """What a browser would submit."""

    action: str  # as written, so the caller resolves it; "" stands for the page's own URL
    method: str  # GET or POST
    fields: list[tuple[str, str]]  # in the page's order, and then the overrides that it has no control for
    enctype: str  # URLENCODED or MULTIPART


def fill_form(form: Element, overrides: Overrides, button: Element | None = None) -> FilledForm:
    """Submits the form by `button`. Without one it presses Enter, unless the overrides say what was pressed."""
    controls = controls_of(form)
    if button is None:
        button = _pressed_button(controls, overrides)
    fields = [field for control in controls for field in _fields_of(control, button)]
    method = _setting(form, button, "method").upper()
    enctype = _setting(form, button, "enctype").lower()
    return FilledForm(
        action=_setting(form, button, "action"),
        method="POST" if method == "POST" else "GET",
        fields=with_overrides(fields, overrides),
        enctype=MULTIPART if enctype == MULTIPART else URLENCODED,
    )


def with_overrides(fields: Sequence[tuple[str, str]], overrides: Overrides) -> list[tuple[str, str]]:
    """An override takes the place of all the fields of its name."""
    unplaced = dict(overrides)
    result = []
    for name, value in fields:
        if name not in overrides:
            result.append((name, value))
        elif name in unplaced:
            result += _as_fields(name, unplaced.pop(name))
    for name, override in unplaced.items():
        result += _as_fields(name, override)
    return result


def encode_fields(
    fields: Sequence[tuple[str, str]], enctype: str = URLENCODED, encoding: str = "utf-8"
) -> tuple[str, bytes]:
    """The Content-Type and the body. `encoding` is a Python codec; what it lacks becomes `&#N;`, as in a browser."""
    pairs = [(_to_bytes(name, encoding), _to_bytes(value, encoding)) for name, value in fields]
    body = "&".join(f"{quote_plus(name, '*')}={quote_plus(value, '*')}" for name, value in pairs).encode()
    if enctype != MULTIPART:
        return URLENCODED, body
    # No value can hold a hash of itself, and the same fields always give the same body.
    boundary = "----crawlstream" + blake2b(body, digest_size=16).hexdigest()
    parts = []
    for name, value in pairs:
        quoted = name.replace(b'"', b"%22").replace(b"\r\n", b"%0D%0A")
        header = b'Content-Disposition: form-data; name="%s"' % quoted
        parts.append(b"--%s\r\n%s\r\n\r\n%s\r\n" % (boundary.encode(), header, value))
    return f"{MULTIPART}; boundary={boundary}", b"".join(parts) + f"--{boundary}--\r\n".encode()


def controls_of(form: Element) -> list[Element]:
    """The controls that belong to the form, in the page's order, disabled ones too."""
    return [control for control in _root(form).select(_CONTROLS) if form_of(control) == form]


def form_of(element: Element) -> Element | None:
    """The form that an element is, names in its `form` attribute, or stands in."""
    form_id = element.attr("form")
    if form_id is not None:
        return next((form for form in _root(element).select("form[id]") if form.attr("id") == form_id), None)
    form = element.closest("form")
    return _form_in_table(element) if form is None else form


def is_submit_button(element: Element) -> bool:
    if element.tag == "button":
        return _type(element) not in ("button", "reset")
    return element.tag == "input" and _type(element) in ("submit", "image")


def _form_in_table(element: Element) -> Element | None:
    """The parser leaves the form of `<table><form><tr>` empty, and the controls after it still belong to it."""
    node: Element | None = element
    while node is not None:
        parent = node.parent if isinstance(node.parent, Element) else None
        if parent is not None and parent.tag in _TABLE_PARTS:
            for sibling in node.previous_siblings:
                if isinstance(sibling, Element) and sibling.tag == "form":
                    return sibling
        node = parent
    return None


def _pressed_button(controls: list[Element], overrides: Overrides) -> Element | None:
    buttons = [control for control in controls if is_submit_button(control)]
    given = with_overrides([], overrides)
    named = [button for button in buttons if button.attr("name") in dict(given)]
    if named:
        return next((each for each in named if (each.attr("name"), each.attr("value")) in given), named[0])
    if dict(given).get(EVENT_TARGET):
        return None
    return next(iter(buttons), None)


def _fields_of(control: Element, button: Element | None) -> Iterator[tuple[str, str]]:
    name = control.attr("name") or ""
    kind = _type(control) if control.tag == "input" else control.tag
    if control.matches(":disabled") or not is_html_element(control):
        return
    if kind in ("submit", "image", "button", "reset") and control != button:
        return
    if kind == "image":
        prefix = f"{name}." if name else ""
        yield f"{prefix}x", "0"
        yield f"{prefix}y", "0"
    elif not name or (kind in ("checkbox", "radio") and "checked" not in control.attrs):
        return
    elif kind == "select":
        yield from ((name, value) for value in _selected_values(control))
    elif kind in ("checkbox", "radio", "textarea"):
        yield name, str(control.field_value or "")
    else:
        yield name, control.attr("value") or ""


def _selected_values(select: Element) -> list[str]:
    options = select.select("option")
    selected = [option for option in options if "selected" in option.attrs]
    if "multiple" not in select.attrs:
        selected = selected[-1:] or [option for option in options if not option.matches(":disabled")][:1]
    return [_option_value(option) for option in selected if not option.matches(":disabled")]


def _option_value(option: Element) -> str:
    value = option.attr("value")
    return _SPACES.sub(" ", option.text).strip(" ") if value is None else value


def _setting(form: Element, button: Element | None, name: str) -> str:
    """A button's `formaction`, `formmethod` or `formenctype` goes before the form's own attribute."""
    own = None if button is None else button.attr(f"form{name}")
    return (own or form.attr(name) or "").strip()


def _as_fields(name: str, value: str | Sequence[str] | None) -> list[tuple[str, str]]:
    values = [value] if isinstance(value, str) else value or ()
    return [(name, each) for each in values]


def _to_bytes(text: str, encoding: str) -> bytes:
    return _LINE_BREAK.sub("\r\n", text).encode(encoding, "xmlcharrefreplace")


def _type(control: Element) -> str:
    return (control.attr("type") or "").lower()


def _root(element: Element) -> Element:
    ancestors = [node for node in element.ancestors if isinstance(node, Element)]
    return ancestors[-1] if ancestors else element
