"""The query of a link on a page that is not UTF-8 is sent in the page's encoding (WHATWG URL, query state).

Python's codecs are near to the encoders of WHATWG Encoding, but thousands of characters come out differently, so
they only supply the tables here.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import webencodings

# The bytes of one character that is not ASCII, or None if the encoding lacks it.
_Encoder = Callable[[str], bytes | None]

_SENT_AS_UTF8 = frozenset({"utf-8", "utf-16le", "utf-16be", "replacement"})
_ESCAPES = {code: f"%{code:02X}" for code in (*range(0x21), *b"\"#'<>", *range(0x7F, 0x100))}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")

_SINGLE_BYTE_FIXES = {"koi8-u": {0xAE: "\u045e", 0xBE: "\u040e"}, "windows-1255": {0xCA: "\u05ba"}}
_JIS_ROMAN = {"\xa5": b"\\", "\u203e": b"~"}
_HALF_WIDTH_KANA = "".join(map(chr, range(0xFF61, 0xFFA0)))
# Later editions of GB 18030 gave these characters the two-byte codes of private-use ones.
_GB18030_FIXES = dict(
    zip(
        "\u1e3f\u9fb4\u9fb5\u9fb6\u9fb7\u9fb8\u9fb9\u9fba\u9fbb\ufe10\ufe12\ufe11\ufe13\ufe14\ufe15\ufe16\ufe17\ufe18\ufe19",
        re.findall(
            b"..", bytes.fromhex("a8bcfe59fe61fe66fe67fe6dfe7efe90fea0a6d9a6daa6dba6dca6dda6dea6dfa6eca6eda6f3")
        ),
        strict=True,
    )
) | {"\ue7c7": b"\x81\x35\xf4\x37", "\ue5e5": None}
_BIG5_LAST_CODE = "\u2550\u255e\u2561\u256a\u5341\u5345"
# Second codes for a character, which Python's table lacks.
_BIG5_FIXES = {"仝": 0xC6DF, "廴": 0xC6CF, "无": 0xC6D3, "癶": 0xC6D5, "隶": 0xC6D7}
_BIG5_FIXES |= {"嘅": 0xFB48, "廐": 0xFBF9, "悤": 0xFC6C, "猪": 0xFE52}


def encode_query(query: str, label: str) -> str:
    """The query with its escapes. It is left to the URL parser if the encoding is unknown or calls for UTF-8."""
    encoding = webencodings.lookup(label) if label.isascii() else None
    if encoding is None or encoding.name in _SENT_AS_UTF8:
        return query
    if encoding.name == "iso-2022-jp":
        return b"".join(_iso_2022_jp(query)).decode("latin-1").translate(_ESCAPES)
    encoder = _encoder(encoding.name)
    encoded = _NOT_ASCII.sub(lambda match: (encoder(match[0]) or _reference(match[0])).decode("latin-1"), query)
    return encoded.translate(_ESCAPES)


def _reference(character: str) -> bytes:
    return b"%%26%%23%d%%3B" % ord(character)


@cache
def _encoder(name: str) -> _Encoder:
    match name:
        case "gb18030":
            return _gb18030
        case "gbk":
            return _gbk
        case "euc-kr":
            return lambda character: character.encode("cp949", "ignore")
        case "big5":
            return _big5().get
        case "shift_jis":
            return _shift_jis().get
        case "euc-jp":
            return _euc_jp().get
    return _single_byte(name).get


def _single_byte(name: str) -> dict[str, bytes]:
    decode = webencodings.lookup(name).codec_info.decode
    characters = {code: decode(bytes([code]), "ignore")[0] for code in range(0x80, 0x100)}
    characters |= {code: chr(code) for code in range(0x80, 0xA0) if not characters[code]}
    characters |= _SINGLE_BYTE_FIXES.get(name, {})
    return {character: bytes([code]) for code, character in characters.items()}


def _gb18030(character: str) -> bytes | None:
    return _GB18030_FIXES[character] if character in _GB18030_FIXES else character.encode("gb18030")


def _gbk(character: str) -> bytes | None:
    code = b"\x80" if character == "\u20ac" else _gb18030(character)
    return code if code and len(code) < 4 else None


def _pairs(leads: Iterable[int], trails: Iterable[int]) -> list[bytes]:
    trails = tuple(trails)
    return [bytes([lead, trail]) for lead in leads for trail in trails]


def _character(code: bytes, codec: str) -> str:
    try:
        return code.decode(codec)
    except UnicodeDecodeError:
        return ""


def _big5() -> dict[str, bytes]:
    table: dict[str, bytes] = {}
    for code in _pairs(range(0xA1, 0xFF), (*range(0x40, 0x7F), *range(0xA1, 0xFF))):
        character = _character(code, "cp950" if code[0] <= 0xA3 else "big5hkscs")
        if character not in table or character in _BIG5_LAST_CODE:
            table[character] = code
    table |= {chr(0x2400 + place): bytes([0xA3, 0xC0 + place]) for place in range(0x20)} | {"\u2421": b"\xa3\xe0"}
    return table | {character: code.to_bytes(2) for character, code in _BIG5_FIXES.items()}


def _jis_x_0208() -> Iterator[tuple[int, str, bytes]]:
    """Each pointer of the index, with its character and Shift_JIS code, last first. Private use is left out."""
    codes = _pairs((*range(0x81, 0xA0), *range(0xE0, 0xFD)), (*range(0x40, 0x7F), *range(0x80, 0xFD)))
    for pointer in reversed(range(len(codes))):
        if not 8836 <= pointer <= 10715:
            yield pointer, _character(codes[pointer], "cp932"), codes[pointer]


def _shift_jis() -> dict[str, bytes]:
    table = {character: code for pointer, character, code in _jis_x_0208() if not 8272 <= pointer <= 8835}
    table |= {kana: bytes([0xA1 + place]) for place, kana in enumerate(_HALF_WIDTH_KANA)}
    return table | _JIS_ROMAN | {"\x80": b"\x80", "\u2212": table["\uff0d"]}


def _euc_jp() -> dict[str, bytes]:
    table = {
        character: bytes([0xA1 + pointer // 94, 0xA1 + pointer % 94])
        for pointer, character, _ in _jis_x_0208()
        if pointer < 94 * 94
    }
    table |= {kana: bytes([0x8E, 0xA1 + place]) for place, kana in enumerate(_HALF_WIDTH_KANA)}
    return table | _JIS_ROMAN | {"\u2212": table["\uff0d"]}


def _iso_2022_jp(text: str) -> Iterator[bytes]:
    # The escape sequences that switch between character sets.
    ascii_ = b"\x1b(B"
    roman = b"\x1b(J"
    kanji = b"\x1b$B"
    state = ascii_
    for character in text:
        if character in _HALF_WIDTH_KANA:
            character = unicodedata.normalize("NFKC", character).replace("\u3099", "\u309b").replace("\u309a", "\u309c")
        single = ascii_ if state == kanji else state
        if character in "\x0e\x0f\x1b":
            needed = single
            code = _reference("\ufffd")
        elif character.isascii():
            needed = ascii_ if character in "\\~" else single
            code = character.encode()
        elif character in _JIS_ROMAN:
            needed = roman
            code = _JIS_ROMAN[character]
        elif euc := _encoder("euc-jp")(character):
            needed = kanji
            code = bytes(byte & 0x7F for byte in euc)
        else:
            needed = single
            code = _reference(character)
        yield code if needed == state else needed + code
        state = needed
    if state != ascii_:
        yield ascii_
