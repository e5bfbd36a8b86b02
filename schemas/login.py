"""The option `login`: which form to fill in, and with what."""

import re
from collections.abc import Mapping
from typing import NotRequired, TypedDict

import msgspec

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.expressions import check_css
from crawlstream.schemas.readers import texts
from crawlstream.schemas.secrets import reference
from crawlstream.schemas.urls import domain_name, host_of, hostname_of, seed_url

_EXAMPLE = 'fields = { user = "ada", password = "secret:NAME" }'
_PASSWORD_NAME = re.compile(r"passw|passphrase|passcode|pwd|(?<![a-z])(?:pass|pw|pin)(?![a-z])|^p$", re.IGNORECASE)
_ACCOUNT_NAME = re.compile(r"(?:user|login|mail|name|account|id|identifier)\W*$|^(?:u|log)$", re.IGNORECASE)


class LoginSpec(TypedDict):
    """The option as a Python argument."""

    url: str
    fields: Mapping[str, str]
    form: NotRequired[str]
    success: NotRequired[str]
    sites: NotRequired[list[str]]


class Login(msgspec.Struct, frozen=True, omit_defaults=True):
    """A `[login]` table, as the jobs topic stores it. One with no `url` is false, and stands for `none`."""

    url: str = ""
    fields: tuple[tuple[str, str], ...] = ()  # a value may be `secret:NAME`
    form: str | None = None
    success: str | None = None
    sites: tuple[str, ...] = ()  # further hosts that may be sent the password

    def __bool__(self) -> bool:
        return bool(self.url)


def read_login(value: object) -> Login:
    """It raises only InputError, since a message that quoted the value could show a password."""
    if value is None or (isinstance(value, str) and value.strip().lower() == "none"):
        return Login()
    if not isinstance(value, Mapping):
        raise InputError(" must be a table with url and fields")
    table = {str(key).strip().lower(): entry for key, entry in value.items()}
    for key in table:
        if key not in Login.__struct_fields__:
            raise InputError(
                f" can have {', '.join(Login.__struct_fields__)}, but not {key}. "
                f"What is typed into the form goes in {_EXAMPLE}, and a job's options go above the first [table]"
            )
    return Login(
        _read_url(table.get("url")),
        _read_fields(table.get("fields")),
        _read_css("form", table.get("form")),
        _read_css("success", table.get("success")),
        _read_sites(table.get("sites", ())),
    )


def check_stored_login(login: Login) -> None:
    if login and read_login(msgspec.structs.asdict(login) | {"fields": dict(login.fields)}) != login:
        raise InputError(" must be as crawlstream writes it")


def names_account(field: str) -> bool:
    """Whether a form's field is for the user's name, which sites show and put into their cookies and links."""
    return bool(_ACCOUNT_NAME.search(field)) and not _PASSWORD_NAME.search(field)


def may_get_password(login: Login, url: str) -> bool:
    """The login's own host and port, with or without `www.`, its subdomains, and `sites`. Never from https to http."""
    if url.startswith("http:") and login.url.startswith("https:"):
        return False
    if f".{host_of(url)}".endswith("." + host_of(login.url).removeprefix("www.")):
        return True
    return any(f".{hostname_of(url)}".endswith(f".{site}") for site in login.sites)


def _read_url(value: object) -> str:
    try:
        url = seed_url(value) if isinstance(value, str) else None
    except ValueError:
        url = None
    if url is None:
        raise InputError(": url must be the address of the page with the form, such as https://example.com/login")
    return url


def _read_fields(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, Mapping) or not value:
        raise InputError(f": fields must name what to fill in, as in {_EXAMPLE}")
    return tuple((str(name), _read_field(str(name), text)) for name, text in value.items())


def _read_field(name: str, value: object) -> str:
    if isinstance(value, Mapping):
        raise InputError(f': the field {name} is a table. Put a name that has a dot in quotes: "{name}.more" = ...')
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f': the field {name} must be a text in quotes. A checkbox takes its `value`, such as "on"')
    try:
        secret = reference(str(value))
    except ValueError as error:
        raise InputError(f": in the field {name}, {error}") from None
    if secret is None and _PASSWORD_NAME.search(name) and str(value) not in ("", "0", "1", "on"):
        raise InputError(f": the field {name} would be written to Kafka. Set its value aside, and write secret:NAME")
    return secret or str(value)


def _read_css(key: str, value: object) -> str | None:
    if value is None:
        return None
    try:
        [text] = texts(value)
        check_css(text)
    except ValueError:
        raise InputError(f": {key} must be a CSS selector, not {value!r}") from None
    return text.strip()


def _read_sites(value: object) -> tuple[str, ...]:
    try:
        return tuple(map(domain_name, texts(value)))
    except ValueError:
        raise InputError(': sites must be a list of hosts, such as ["id.example.org"]') from None
