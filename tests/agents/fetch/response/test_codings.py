"""Compressed bodies, including mislabelled and corrupt ones."""

import gzip
import io
import zlib

import pytest

from tests.agents.fetch.packing import PACKERS, markup, pack
from tests.agents.fetch.site import chunk, closing, head, response

PAGE = markup(3000)
GZIP = pack(PAGE, "gzip")
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x02\0\0\0hi"


def named_gzip():
    file = io.BytesIO()
    with gzip.GzipFile("page.html", "wb", fileobj=file) as packer:
        packer.write(PAGE)
    return file.getvalue()


async def fetch(net, label, sent):
    return await net.fetch((await net.serve(response(sent, b"Content-Encoding: " + label.encode()))).url)


@pytest.mark.parametrize("size", [0, 10, 3000, 400_000, 3_000_000])
@pytest.mark.parametrize("label", PACKERS)
async def test_each_coding_in_each_framing(net, label, size):
    page = markup(size)[:size]
    sent, field = pack(page, label), b"Content-Encoding: " + label.encode()
    chunks = b"".join(chunk(sent[at : at + 5000]) for at in range(0, len(sent), 5000)) + chunk(b"")
    site = await net.serve(
        response(sent, field), head(field, b"Transfer-Encoding: chunked") + chunks, closing(head(field) + sent)
    )
    for _ in range(3):
        result = await net.fetch(site.url)
        assert (result.body, result.cut, result.note) == (page, False, None)
        assert result.headers["content-encoding"] == label
    assert site.connections == 1


READ_WHOLE = {
    "upper case": ("GZip", GZIP),
    "x-gzip": ("x-gzip", GZIP),
    "raw deflate": ("deflate", zlib.compress(PAGE, wbits=-15)),
    "deflate with a small window": ("deflate", zlib.compress(PAGE, wbits=9)),
    "deflate with no checksum": ("deflate", zlib.compress(PAGE)[:-4]),
    "gzip called deflate": ("deflate", GZIP),
    "deflate called gzip": ("gzip", zlib.compress(PAGE)),
    "gzip called br": ("br", GZIP),
    "gzip with a file name": ("gzip", named_gzip()),
    "gzip with every field": ("gzip", b"\x1f\x8b\x08\x1e" + bytes(6) + b"\2\0abname\0comment\0cc" + GZIP[10:]),
    "gzip with no trailer": ("gzip", GZIP[:-8]),
    "gzip with a wrong checksum": ("gzip", GZIP[:-8] + bytes(8)),
    "two gzip members": ("gzip", pack(PAGE[:99], "gzip") + pack(PAGE[99:], "gzip")),
    "two zstd frames": ("zstd", pack(PAGE[:99], "zstd") + pack(PAGE[99:], "zstd")),
    "skippable zstd frames": ("zstd", SKIPPABLE_FRAME + pack(PAGE, "zstd") + SKIPPABLE_FRAME),
    "twice": ("gzip, gzip", pack(PAGE, "gzip", "gzip")),
    "on two lines": ("gzip\r\nContent-Encoding: br", pack(PAGE, "gzip", "br")),
    "all four": ("zstd,br, deflate ,gzip", pack(PAGE, "zstd", "br", "deflate", "gzip")),
    "beside an unknown label": ("utf-8, gzip", GZIP),
    "identity": ("identity", PAGE),
    "none": ("none", PAGE),
    "a charset": ("UTF-8", PAGE),
    "empty": ("", PAGE),
}


@pytest.mark.parametrize("case", READ_WHOLE)
async def test_what_browsers_read_whole(net, case):
    result = await fetch(net, *READ_WHOLE[case])
    assert (result.body, result.cut, result.note) == (PAGE, False, None)


@pytest.mark.parametrize("junk", [b"\n", b"<!-- cached in 0.2 s -->\n" * 9], ids=["newline", "comment"])
@pytest.mark.parametrize("size", [20, 3000, 400_000])
@pytest.mark.parametrize("label", PACKERS)
async def test_bytes_after_the_end_are_dropped(net, label, size, junk):
    result = await fetch(net, label, pack(markup(size), label) + junk)
    assert (result.body, result.cut, result.note) == (markup(size), False, None)


@pytest.mark.parametrize("start", [b"", b"\n", b"\r\n", b" ", b"\t", b"\xef\xbb\xbf", b'{"a": "', b"User-agent: *\n"])
@pytest.mark.parametrize("label", PACKERS)
async def test_a_body_that_is_labelled_but_not_compressed(net, label, start):
    for page in (start + b"<p>Short</p>", start + PAGE):
        result = await fetch(net, label, page)
        assert (result.body, result.cut, result.note) == (page, False, f"the body is not {label} as labelled")


async def test_a_label_that_is_repeated_for_one_coding(net):
    assert (await fetch(net, "gzip, gzip", GZIP)).body == PAGE


async def test_a_gzip_file_with_no_label_stays_packed(net):
    site = await net.serve(response(GZIP, b"Content-Type: application/gzip"))
    assert (await net.fetch(site.url)).body == GZIP


@pytest.mark.parametrize("label", PACKERS)
async def test_a_label_on_no_body(net, label):
    result = await fetch(net, label, b"")
    assert (result.body, result.cut, result.note) == (b"", False, None)


async def test_a_length_declared_from_before_compression(net):
    site = await net.serve(closing(head(b"Content-Encoding: gzip", b"Content-Length: %d" % len(PAGE)) + GZIP))
    result = await net.fetch(site.url)
    assert (result.body, result.cut) == (PAGE, False)


@pytest.mark.parametrize("label", PACKERS)
async def test_compressed_data_that_ends_early_is_cut(net, label):
    page = markup(600_000)
    result = await fetch(net, label, pack(page, label)[:200_000])
    assert (result.cut, result.note) == (True, "the compressed body ends early")
    assert result.body
    assert page.startswith(result.body)


async def test_corruption_keeps_what_came_before_it(net):
    result = await fetch(net, "gzip", GZIP + GZIP[:10] + b"\xff" * 20)
    assert (result.body, result.cut, result.note) == (PAGE, True, "the body's gzip coding is corrupt")


@pytest.mark.parametrize(
    ("label", "sent", "detail"),
    [
        ("gzip", GZIP[:10] + b"\xff" * 20, "the body's gzip coding is corrupt"),
        ("gzip", GZIP[:5], "the compressed body ends early"),
        ("gzip", b"\x1f\x8b\x08\x08" + b"n" * 200_000, "the body's gzip coding is corrupt"),
        ("zstd", b"\x28\xb5\x2f\xfd" + b"\xff" * 20, "the body's zstd coding is corrupt"),
        ("zstd", b"\x28\xb5\x2f\xfd\x00\x88\x09\x00\x00x", "the body's zstd coding is corrupt"),
        ("gzip," * 5, pack(PAGE, *["gzip"] * 5), "the body has over 4 content codings"),
    ],
    ids=["gzip", "half a header", "endless file name", "zstd", "a window of 128 MiB", "five codings"],
)
async def test_a_body_with_nothing_readable_is_a_failure(net, label, sent, detail):
    error = await net.failure((await net.serve(response(sent, b"Content-Encoding: " + label.encode()))).url)
    assert (error.reason, error.detail, error.retryable) == ("bad_response", detail, False)
