"""The text, Markdown, properties and errors of DOCX files, and how files are recognised."""

import zipfile

import pytest

from crawlstream.agents.parse.files import file_kind, read_file
from crawlstream.agents.parse.files.docx import MAX_XML_BYTES
from tests.agents.parse.files.samples import docx, lines, paragraph, pdf, zipped

PLAIN = docx(paragraph("Hello"))
CORE = (
    '<p xmlns:d="http://purl.org/dc/elements/1.1/" xmlns:t="http://purl.org/dc/terms/"><d:title>Rates</d:title>'
    "<d:creator>Ann</d:creator><d:description>For boats</d:description><t:created>2024-03-05T10:30:00Z</t:created></p>"
)
FOOTNOTES = (
    '<w:footnotes xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
    f'<w:footnote w:id="2">{paragraph("Before tax.")}</w:footnote></w:footnotes>'
)


def read(body):
    return read_file("docx", body, cut=False, url="https://a.test/files/a.docx")


def row(*cells):
    return "<w:tr>" + "".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in cells) + "</w:tr>"


def test_headings_tables_links_footnotes_and_properties():
    link = '<w:p><w:hyperlink r:id="r1"><w:r><w:t>More</w:t></w:r></w:hyperlink></w:p>'
    note = '<w:p><w:r><w:t>Net</w:t><w:footnoteReference w:id="2"/></w:r></w:p>'
    table = f"<w:tbl>{row('Boat', 'Due')}{row('Skiff', '4')}</w:tbl>"
    body = paragraph("Dues", "Heading1") + paragraph("# of *boats*") + table + link + note
    found = read(docx(body, "../more", parts={"docProps/core.xml": CORE, "word/footnotes.xml": FOOTNOTES}))
    assert found.markdown.startswith("# Dues\n\n\\# of \\*boats\\*\n\n| Boat | Due |\n")
    assert "[More](https://a.test/more)" in found.markdown and found.markdown.endswith("1. Before tax.")
    assert found.text == "Dues\n# of *boats*\nBoat\nDue\nSkiff\n4\nMore\nNet[1]\nBefore tax."
    assert (found.links, found.errors) == ([("../more", "More")], [])
    assert (found.title, found.author, found.description, found.language) == ("Rates", "Ann", "For boats", "de-AT")
    assert found.published_at == "2024-03-05T10:30:00Z"


def test_the_first_heading_stands_in_for_a_title():
    assert read(docx(paragraph("Dues", "Heading1"), parts={"docProps/core.xml": "<broken"})).title == "Dues"


def test_no_external_file_is_read(tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("private")
    prolog = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{outside.as_uri()}">]>'
    image = '<w:p><w:r><w:pict><v:imagedata xmlns:v="urn:schemas-microsoft-com:vml" r:id="r1"/></w:pict></w:r></w:p>'
    found = read(docx(paragraph("a&e;b") + image, outside.as_uri(), prolog))
    assert found.text == found.markdown == "ab"


@pytest.mark.parametrize("name", ["word/document.xml", "word/other.bin"])
def test_a_zip_bomb_is_refused(name):
    found = read(docx("", parts={name: b" " * (MAX_XML_BYTES + 1)}))
    assert found.errors == ["the DOCX was not read: it unpacks to over 32 MiB of XML"]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (PLAIN[:-30], "damaged, cut short"),
        (docx("<w:p>"), "damaged"),
        (docx("<w:sdt><w:sdtContent>" * 2000 + "</w:sdtContent></w:sdt>" * 2000), "damaged"),
        (zipped({"a.txt": "a"}), "another format"),
        (zipped({"word/document.xml": "<a/>"}, zipfile.ZIP_BZIP2), "compressed in a way"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        (docx("", parts={"word/media/image1.png": "png"}), "may be scanned"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_says_why(body, problem):
    found = read(body)
    assert not found.text and problem in found.errors[0]


@pytest.mark.parametrize(
    ("content_type", "body", "path", "kind"),
    [
        ("application/octet-stream", pdf(lines("x")), "get?id=1", "pdf"),
        (None, pdf(lines("x")), "a", "pdf"),
        ("application/pdf", b"\n\n" + pdf(lines("x")), "a", "pdf"),
        ("application/pdf", b"<html>Not found</html>", "a.pdf", None),
        ("application/pdf", b"", "a.pdf", None),
        ("text/plain", b"A PDF starts with %PDF-1.4", "a", None),
        ("application/zip", PLAIN, "get", "docx"),
        (None, PLAIN[:100], "get", "docx"),
        ("text/html", b"<p>Log in", "a.docx", None),
        ("application/zip", zipped({"a.docx": PLAIN}, zipfile.ZIP_STORED), "all.zip", None),
        ("application/zip", zipped({"src/word/document.xml": ""}), "all.zip", None),
        ("application/msword", b"\xd0\xcf\x11\xe0", "a.doc", None),
    ],
    ids=range(12),
)
def test_a_file_is_known_by_its_bytes(content_type, body, path, kind):
    assert file_kind(content_type, body, f"https://a.test/{path}") == kind
