import pytest

from tests.agents.parse.pages import read

PNG = b"\x89PNG\r\n\x1a\n\0"


@pytest.mark.parametrize(
    ("header", "essence", "encoding"),
    [
        (" Text/HTML ;CHARSET=GBK", "text/html", "gbk"),
        ('text/html; a="; charset=big5"; charset="g\\bk"; charset=big5', "text/html", "gbk"),
        ("text/html;charset=gbk\ntext/html", "text/html", "gbk"),
        ("text/plain;charset=gbk, text/html", "text/html", "windows-1252"),
        ("text/html;charset=gbk, */*, nonsense", "text/html", "gbk"),
        ("text/html charset=gbk", "text/html", "windows-1252"),
        ("text/html; charset='gbk'", "text/html", "windows-1252"),
    ],
)
def test_header(header, essence, encoding):
    page = read("x", header)
    assert (page.content_type, page.encoding) == (essence, encoding)


@pytest.mark.parametrize(
    ("header", "body", "essence"),
    [
        *((header, b"\n<!DocType html>", "text/html") for header in (None, "", "html", "*/*", "unknown/unknown")),
        (None, b"\xef\xbb\xbf<html lang=en>", "text/html"),
        (None, b"<?xml version='1.0'?>", "text/xml"),
        (None, b"%PDF-1.7", "application/pdf"),
        (None, PNG, "image/png"),
        (None, b"<pre>words", "text/plain"),
        (None, b"\0\1", "application/octet-stream"),
        (None, b"", None),
        ("text/plain", b"<html>", "text/plain"),
        ("text/plain", PNG, "image/png"),
        ("text/plain; charset=gbk", PNG, "text/plain"),
        ("application/octet-stream", b"<html>", "application/octet-stream"),
        ("image/gif", PNG, "image/png"),
        ("text/html", PNG, "text/html"),
    ],
)
def test_sniffing(header, body, essence):
    assert read(body, header).content_type == essence


def test_nosniff():
    assert read("<html>", None, x_content_type_options="NoSniff, x").content_type == "text/plain"
    assert read(PNG, "image/gif", x_content_type_options="nosniff").content_type == "image/gif"
