import gzip
import json
import subprocess
import sys
import zlib

import pytest

from crawlstream.agents.parse.sitemaps import MAX_SITEMAP_BYTES, MAX_SITEMAP_URLS, read_sitemap
from crawlstream.schemas.urls import MAX_URL_LENGTH

pytestmark = pytest.mark.slow

FIRST = b"<urlset><url><loc>http://a.example/</loc></url>"
MIB = 2**20
# The cap is below the size of the unpacked document, so only a reader that streams gets through.
READER = """
import json, resource, sys
from crawlstream.agents.parse.sitemaps import SitemapError, read_sitemap
body = sys.stdin.buffer.read()
resource.setrlimit(resource.RLIMIT_DATA, (40 * 2**20,) * 2)
count, error = 0, ""
try:
    for _ in read_sitemap(body, "http://a.example/"):
        count += 1
except SitemapError as failure:
    error = str(failure)
print(json.dumps([count, error]))
"""


def read_under_cap(body):
    return json.loads(subprocess.run([sys.executable, "-c", READER], input=body, stdout=-1, check=True).stdout)


def packed(start, filler, size, end=b""):
    packer = zlib.compressobj(1, wbits=31)
    block = filler * (MIB // len(filler))
    parts = [packer.compress(part) for part in (start, *[block] * (size // MIB), end)]
    return b"".join(parts) + packer.flush()


@pytest.mark.parametrize(
    ("start", "filler", "cause"),
    [
        (FIRST, b" ", "larger than 64 MiB"),
        (FIRST + b"<!--", b"-", "larger than 64 MiB"),
        (FIRST + b"<url><loc>", b"a", "larger than 64 MiB"),
        (FIRST + b"<url><loc><![CDATA[", b"]", "larger than 64 MiB"),
        (FIRST + b"<url a='", b"a", "larger than 64 MiB"),
        (b"http://a.example/\nhttp://", b"a", "larger than 64 MiB"),
        (b"http://a.example/", b"\n", "larger than 64 MiB"),
        (b"http://a.example/\n", b" ", "larger than 64 MiB"),
        (FIRST, b"<a>", "no URL in it"),
        (FIRST, b"<", "no URL in it"),
        (FIRST, b"<!---->", "no URL in it"),
        (FIRST + b"<url><loc>", b"<![CDATA[a]]>b", "no URL in it"),
        (FIRST, b"<url><loc>x:" + b"&amp;" * 9999 + b"</loc></url>", "no URL in it"),
        (FIRST, b"<url xml:base" + b" a" * 9999 + b"/>", "no URL in it"),
        (b"http://a.example/\n", b"a\n", "no URL in it"),
        (b"http://a.example/\n", b"http://[\n", "no URL in it"),
    ],
    ids=lambda value: ascii(value[-14:]),
)
def test_bomb_ends_with_its_cause_after_the_entries_before_it(start, filler, cause):
    count, error = read_under_cap(packed(start, filler, MAX_SITEMAP_BYTES + MIB if "MiB" in cause else 4 * MIB))
    assert count == 1
    assert cause in error


def test_gzip_within_gzip_has_the_same_limit():
    count, error = read_under_cap(gzip.compress(packed(FIRST, b" ", 2 * MAX_SITEMAP_BYTES)))
    assert (count, error) == (1, "larger than 64 MiB; the rest was not read")


def test_endless_gzip_members():
    count, error = read_under_cap(gzip.compress(FIRST) + gzip.compress(b"") * 20_000)
    assert (count, error) == (1, "more than 10,000 gzip members; the rest was not read")


def test_largest_sitemap_of_the_protocol_is_read_whole():
    entry = b"<url><loc>http://a.example/%s</loc></url>" % (b"a" * 985)
    assert read_under_cap(packed(b"<urlset>", entry, 50 * MIB, b"</urlset>")) == [50 * 1024, ""]


def test_number_of_urls():
    count, error = read_under_cap(gzip.compress(b"http://a/\n" * (MAX_SITEMAP_URLS + 1)))
    assert (count, error) == (MAX_SITEMAP_URLS, "more than 500,000 URLs; the rest was not read")


@pytest.mark.parametrize(("start", "line"), [(b"", b"%s\n"), (b"<urlset>", b"<url><loc>%s</loc></url>")])
def test_long_url_is_passed_on_and_an_absurd_one_is_counted(start, line):
    urls = [b"http://a.example/" + b"a" * length for length in (MAX_URL_LENGTH, 9 * MAX_URL_LENGTH, 1)]
    body = start + b"".join(line % url for url in urls)
    assert read_under_cap(body) == [2, "URLs longer than 65,536 characters were skipped: 1"]


def test_entities_are_neither_read_nor_expanded(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    laughs = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))
    body = f"""<!DOCTYPE urlset SYSTEM "{secret.as_uri()}" [
        <!ENTITY file SYSTEM "{secret.as_uri()}"> <!ENTITY % dtd SYSTEM "{secret.as_uri()}"> %dtd;
        <!ENTITY e0 "ha"> {laughs} ]>
        <urlset><url><loc>/&file;</loc></url><url><loc>/&e12;</loc></url><url><loc>/?a&amp;b</loc></url></urlset>"""
    assert [entry.url for entry in read_sitemap(body.encode(), "http://a.example/")] == ["http://a.example/?a&b"]
