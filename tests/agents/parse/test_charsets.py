import codecs
from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st
from webencodings.labels import LABELS

from crawlstream.agents.parse.charsets import decode, html_encoding
from crawlstream.schemas.urls import canonical
from tests.agents.parse.pages import SEEDED, URL, followed, read

ENCODINGS = sorted(set(LABELS.values()))
PADDING = b"<!--" + b" " * 2000 + b"-->"
RUSSIAN = "Сегодня в нашем городе открылась новая школа, и дети пришли на первый урок."
JAPANESE = "今日は天気がよいので、みんなで公園へ散歩に行きました。"


def decoded(body, label, cut=False):
    return read(b"." + body, f"text/plain;charset={label}", cut=cut).text[1:]


@pytest.mark.parametrize(
    ("start", "charset", "encoding"),
    [
        (codecs.BOM_UTF8 + b"<meta charset=koi8-r>", "charset=windows-1251", "utf-8"),
        (b"<meta charset=utf-8>", 'Charset="windows-1251"', "windows-1251"),
        (b"<meta charset=koi8-r>", "charset=win-125l", "koi8-r"),
        (b"<meta charset=koi8-r>", "charset=", "koi8-r"),
        (b"<meta charset=none><META CHARSET=' KOI8-R '><meta charset=gbk>", "", "koi8-r"),
        (b"<meta content='text/html; charset = \"koi8-r\"' http-equiv=Content-Type>", "", "koi8-r"),
        (b"<meta content='text/html; charset=koi8-r'>", "", "windows-1252"),
        (b"<!-- <meta charset=gbk> --><p title='<meta charset=gbk>'>", "", "windows-1252"),
        (b"<meta charset=utf-16>", "", "utf-8"),
        (b"<meta charset=x-user-defined>", "", "windows-1252"),
        (b"<?xml version='1.0' encoding='koi8-r'?>", "", "koi8-r"),
        (b"<?xml version='1.0' encoding='gbk'?><meta charset=koi8-r>", "", "koi8-r"),
        (PADDING + b"<meta charset=koi8-r>", "", "koi8-r"),
        (PADDING + b"<meta charset=koi8-r>", "charset=gbk", "gbk"),
        (PADDING + b"<script>'<meta charset=koi8-r>'</script>", "", "windows-1252"),
    ],
    ids=lambda value: ascii(value[-40:]),
)
def test_sniffing_order(start, charset, encoding):
    assert read(start + b"<p>x", f"text/html; {charset}").encoding == encoding


@pytest.mark.parametrize(("meta", "encoding"), [(b"", "koi8-r"), (b"<meta charset=gbk>", "gbk")])
def test_the_browser_is_told_the_encoding_that_a_page_is_read_in(meta, encoding):
    body = b"<?xml version='1.0' encoding='koi8-r'?>" + meta + b"<p>x"
    assert html_encoding(body) == read(body).encoding == encoding


def test_late_declaration_reads_the_page_again():
    page = read(b"<title>\xc3\xa9</title><a href=?\xc3\xa9>" + PADDING + b"<meta charset=koi8-r>")
    assert (page.title, page.follow) == ("ц╘", ["http://a.example/dir/page?%C3%A9"])


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_bom_decides_and_is_no_text(codec):
    page = read("\ufeff<title>Погода</title><a href=/?é>😀</a>".encode(codec), "text/html; charset=windows-1251")
    assert (page.title, page.text, page.follow) == ("Погода", "😀", ["http://a.example/?%C3%A9"])


@pytest.mark.parametrize(
    ("content_type", "body", "encoding"),
    [
        ("application/xml", b"<?xml version='1.0' encoding='latin2'?><a/>", "iso-8859-2"),
        ("application/xml", "<?xml version='1.0'?>".encode("utf-16-be"), "utf-16be"),
        ("application/xhtml+xml", b"<meta charset='gbk'/>", "utf-8"),
        ("application/json", b"{}", "utf-8"),
        ("text/plain", "<meta charset=gbk>é".encode(), "utf-8"),
        ("image/png; charset=utf-8", b"x", None),
        ("text/html", b"", None),
    ],
)
def test_other_types(content_type, body, encoding):
    assert read(body, content_type).encoding == encoding


def test_every_label_has_a_decoder():
    for label, encoding in LABELS.items():
        page = read(b"<p>\xa4\xa2", f"text/html; charset={label.upper()}")
        assert page.encoding == encoding
        assert not page.text.isascii()


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("iso-8859-1", b"\x93a\x94\x97\x80\x81", "“a”—€\x81"),
        ("us-ascii", b"\xe9", "é"),
        ("iso-8859-9", b"\x80\xfd", "€ı"),
        ("tis-620", b"\x85\xa1\xdb", "…ก\ufffd"),
        ("koi8-u", b"\xae", "ў"),
        ("windows-1255", b"\xca", "\u05ba"),
        ("x-user-defined", b"\x80", "\uf780"),
        ("gb2312", b"\x88D\x95\xf8\x80", "圖書€"),
        ("gbk", b"\x949\xfc6", "😀"),
        ("gb18030", b"\xa6\xd9\x81<", "\ufe10\ufffd<"),
        ("big5", b"\xa5\\\x88\x62\x87\x40\x81<", "功Ê\u0304䏰\ufffd<"),
        ("shift_jis", b"\\~\x87\x40\xfb\xfc\xb1\x81\x60\x81<", "\\~①髙ｱ～\ufffd<"),
        ("euc-jp", b"\xad\xa1\x8e\xb1\x8f\xb0\xa1\xa4<", "①ｱ丂\ufffd<"),
        ("iso-2022-jp", b'\x1b$B$"\x1b(I1\x1b(J\\\x1b(B', "あｱ¥"),
        ("ks_c_5601-1987", b"\xc7\xd1\x8cc\xc7<", "한똠\ufffd<"),
        ("utf8", b"\xe2\x82<\xc0\xaf\xed\xa0\x80", "\ufffd<" + "\ufffd" * 5),
    ],
    ids=ascii,
)
def test_decoder(label, data, text):
    assert decoded(data, label) == text


def test_bad_utf8_in_markup():
    page = read(b"<title>a\xe2\x82</title><a href='/\xff'>b\xf0\x9f</a>", "text/html;charset=utf-8")
    assert (page.title, page.text, page.follow) == ("a\ufffd", "b\ufffd", ["http://a.example/%EF%BF%BD"])
    assert page.utf8 is None


def test_encoding_that_can_hide_markup_is_not_read():
    page = read("<a href=/a>x", "text/html; charset=iso-2022-kr")
    assert (page.encoding, page.text, page.follow) == ("replacement", "\ufffd", [])


@pytest.mark.parametrize("encoding", ["utf-8", "shift_jis", "euc-jp", "gb18030", "big5", "euc-kr"])
def test_half_a_character_is_dropped_only_at_a_cut(encoding):
    body = "日本".encode(encoding)[:-1]
    assert (decoded(body, encoding, cut=True), decoded(body, encoding)) == ("日", "日\ufffd")
    assert read(body, f"text/html;charset={encoding}", cut=True).text == "日"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le", "shift_jis", "euc-jp", "iso-2022-jp", "gb18030", "big5"])
def test_characters_across_slices(encoding):
    text = "日本a" * (300_000 if encoding.startswith("utf") else 80_000)
    assert decode(text.encode(encoding), encoding) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((RUSSIAN, encoding) for encoding in ("utf-8", "windows-1251", "ibm866", "koi8-u")),
        *((JAPANESE, encoding) for encoding in ("shift_jis", "euc-jp", "iso-2022-jp")),
        ("今天天气很好，我们一起去图书馆看书。", "gbk"),
        ("今天天氣很好，我們一起去圖書館看書。", "big5"),
        ("오늘은 날씨가 좋아서 함께 도서관에 갔습니다.", "euc-kr"),
        ("Le pâté et la crème brûlée sont déjà prêts.", "windows-1252"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy.", "windows-1250"),
        ("Σήμερα ο καιρός είναι πολύ καλός στην Αθήνα. Άνοιξη!", "windows-1253"),
        ("วันนี้อากาศดีมาก เราไปห้องสมุดด้วยกัน", "windows-874"),
    ],
    ids=lambda value: value if value.isascii() else "",
)
def test_detection(text, encoding):
    page = read(PADDING * 40 + f"<p>{text}".encode(encoding.replace("windows-874", "cp874")))
    assert (page.encoding, page.text) == (encoding, text)


@pytest.mark.parametrize("host", ["a.ru", "a.xn--p1ai.", "127.0.0.1", "[::1]", "localhost", "a.b_c", "."])
def test_detection_takes_any_host(host):
    assert read(RUSSIAN.encode("cp1251"), url=f"http://{host}/").text == RUSSIAN


def test_cut_utf8_is_still_detected():
    assert read(RUSSIAN[:-1].encode()[:-1], cut=True).encoding == "utf-8"


def test_query_is_sent_in_the_encoding_of_the_page():
    assert followed("<meta charset=gbk><a href=/书?q=春天>".encode("gbk")) == ["/%E4%B9%A6?q=%B4%BA%CC%EC"]


@pytest.mark.parametrize("encoding", sorted(set(ENCODINGS) - {"utf-16le", "utf-16be", "replacement"}))
def test_query_reads_back_in_the_encoding_of_the_page(encoding):
    letters = decode(bytes(range(0xC0, 0xE0)), encoding.replace("iso-2022-jp", "euc-jp"))
    query = letters.replace("\ufffd", "") + "a"
    sent = canonical("/?" + query, URL, encoding).partition("?")[2]
    assert decode(unquote_to_bytes(sent), encoding) == query


@SEEDED
@given(st.binary(max_size=30), st.sampled_from(ENCODINGS))
def test_any_bytes_decode_and_a_cut_only_shortens_the_text(data, encoding):
    text = decode(data, encoding)
    assert text.encode().decode() == text
    assert text.startswith(decode(data, encoding, cut=True))


@SEEDED
@given(st.binary(max_size=20), st.sampled_from(["utf-8", "gbk", "big5", "shift_jis", "euc-jp", "euc-kr", "koi8-r"]))
def test_bad_bytes_never_swallow_a_tag(data, encoding):
    assert followed(b"." + data.replace(b"<", b"") + b"<a href=/a>", f"text/html;charset={encoding}") == ["/a"]
