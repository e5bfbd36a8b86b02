"""Which canonical URLs count as one page. In doubt they stay apart: a repeat costs a request, a wrong merge a page."""

import re
import string
from collections.abc import Sequence
from hashlib import blake2b
from urllib.parse import quote

from crawlstream.schemas.http import Request

# Not `sid`, `sessionid`, `ref` or `source`: on many sites those choose the content.
DEFAULT_IGNORED_PARAMS: tuple[str, ...] = (
    *("utm_*", "mtm_*", "pk_campaign", "pk_kwd", "pk_medium", "pk_source", "_ga", "_gl", "_openstat"),
    *("gclid", "gclsrc", "dclid", "gbraid", "wbraid", "gad_source", "gad_campaignid", "srsltid"),
    *("fbclid", "igshid", "msclkid", "ttclid", "twclid", "yclid", "li_fat_id"),
    *("mc_cid", "mc_eid", "mkt_tok", "_hsenc", "_hsmi", "__hsfp", "__hssc", "__hstc"),
    *("jsessionid", "phpsessid", "aspsessionid*", "oscsid", "zenid"),
)

_UNRESERVED = string.ascii_letters + string.digits + "-._~"
# Only escapes that change: unreserved ones and those with a lower-case digit. One that follows a stray "%" is
# left alone, or "%2%46" would become "%2F".
_ESCAPE = re.compile(
    r"%(?<!%%)(?<!%[0-9A-Fa-f]%)"
    r"(2[DE]|3[0-9]|[46][1-9A-F]|[57][0-9A]|5F|7E|[a-f][0-9A-Fa-f]|[0-9A-F][a-f])"
)
_NAME_CHARACTER = "[^&;=/]"


def _respell(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character in _UNRESERVED else escape[0].upper()


def _name_pattern(name: str) -> str:
    in_query = _ESCAPE.sub(_respell, quote(name, safe="!$%()*+,/:;?@[\\]^`{|}", errors="replace"))
    first, *rest = map(re.escape, in_query.split("*"))
    if not rest:
        return first
    # Atomic, so that a name with several stars cannot backtrack on a long parameter.
    middle = "".join(f"(?>{_NAME_CHARACTER}*?{piece})" for piece in rest[:-1])
    return f"{first}{middle}{_NAME_CHARACTER}*{rest[-1]}"


def _gap(parameter: re.Match[str]) -> str:
    # Some sites separate with ";". What follows it is kept, and does not join the value before.
    return "&" if parameter.string.startswith(";", parameter.end()) else ""


class DedupRules:
    """Gives each request the key under which a job remembers it.

    `ignored` names query and path parameters that do not make a URL new, in any case. `*` stands for any characters.
    """

    def __init__(self, ignored: Sequence[str]) -> None:
        names = "|".join(_name_pattern(name) for name in ignored if name) or "(?!)"
        flags = re.ASCII | re.IGNORECASE
        self._query_parameter = re.compile(f"&(?:{names})(?:=[^&;]*)?(?![^&;])", flags)
        self._path_parameter = re.compile(f";(?:{names})=[^&;/]*", flags)

    def form(self, url: str) -> str:
        """The spelling that equal URLs share. It is compared, never requested. The origin is unchanged."""
        if "#" in url:  # a hash route has a query of its own
            page, _, route = url.partition("#")
            return f"{self.form(page)}#{route}"
        if "%" in url:  # a canonical host has none
            url = _ESCAPE.sub(_respell, url)
        if "?" not in url and ";" not in url:
            return url
        head, mark, query = url.partition("?")
        if ";" in head:
            path = head.index("/", 8)
            head = head[:path] + self._path_parameter.sub("", head[path:])
        if query:
            kept, dropped = self._query_parameter.subn(_gap, "&" + query)
            if dropped:
                return f"{head}?{kept[1:]}" if kept.strip("&") else head
        return head + mark + query

    def key(self, url: str) -> bytes:
        """The 16-byte BLAKE2b of the form."""
        return blake2b(self.form(url).encode(), digest_size=16).digest()

    def request_key(self, request: Request) -> bytes:
        """A GET with no body has its URL's key. Headers do not make a request new."""
        key = self.key(request.url)
        if request.method == "GET" and not request.body:
            return key
        return blake2b(b"%b%b %b" % (key, request.method.encode(), request.body), digest_size=16).digest()
