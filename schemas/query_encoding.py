"""The query of a link on a page that is not UTF-8 is sent in the page's encoding (WHATWG URL, query state)."""

import codecs
import re
from functools import lru_cache

import webencodings

_SENT_AS_UTF8 = frozenset({"utf-8", "utf-16le", "utf-16be", "replacement"})
_UNSAFE = re.compile(rb"""[\x00-\x20"#'<>\x7f-\xff]""")


def _character_reference(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return f"%26%23{ord(error.object[error.start])}%3B", error.start + 1


codecs.register_error("crawlstream.query", _character_reference)


@lru_cache(maxsize=64)
def _codec(label: str) -> codecs.CodecInfo | None:
    encoding = webencodings.lookup(label) if label.isascii() else None
    return None if encoding is None or encoding.name in _SENT_AS_UTF8 else encoding.codec_info


def encode_query(query: str, label: str) -> str:
    """The query with its escapes. It is left to the URL parser if the encoding is unknown or calls for UTF-8."""
    codec = _codec(label)
    if codec is None:
        return query
    return _UNSAFE.sub(lambda match: b"%%%02X" % match[0][0], codec.encode(query, "crawlstream.query")[0]).decode()
