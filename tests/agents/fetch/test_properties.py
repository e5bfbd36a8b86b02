"""Each parser gives back what was put in, whatever the sizes of the reads, and fails only in its own way."""

import asyncio
import string
from contextlib import suppress
from itertools import pairwise

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crawlstream.agents.fetch.cookies import MAX_HEADER, CookieJar
from crawlstream.agents.fetch.response.budget import BudgetReservation, MemoryBudget
from crawlstream.agents.fetch.response.chunks import ChunkedDecoder
from crawlstream.agents.fetch.response.codings import decoder_for
from crawlstream.agents.fetch.response.decompressors import STEP
from crawlstream.agents.fetch.response.head import HeadParser
from crawlstream.agents.fetch.response.location import resolve_location
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.urls import canonical
from tests.agents.fetch.packing import PACKERS, markup, pack

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)

cuts = st.lists(st.integers(0, 1 << 20), max_size=8)
latin = st.text(st.characters(max_codepoint=255), max_size=8)
names = st.text(string.ascii_letters + "-_.", min_size=1, max_size=4)
values = st.text(st.characters(min_codepoint=32, max_codepoint=255), max_size=12).map(lambda text: text.strip(" "))
labels = st.lists(st.sampled_from(list(PACKERS)), min_size=1, max_size=3)
pages = st.binary(max_size=100) | st.integers(0, 5000).map(markup) | st.integers(0, 600_000).map(bytes)


def soup(*words):
    """Text made of a grammar's own words and of noise."""
    return st.lists(st.sampled_from(words) | st.sampled_from(words) | latin, max_size=20).map("".join)


def split(data, places):
    edges = sorted({0, len(data), *(place % (len(data) + 1) for place in places)})
    return [data[start:end] for start, end in pairwise(edges)]


def read_head(pieces):
    parser, pieces = HeadParser(), iter(pieces)
    try:
        head = next(filter(None, map(parser.feed, pieces)), None) or parser.finish()
    except FetchError as error:
        return error.reason, error.retryable
    return head, parser.rest + b"".join(pieces)


@seeded
@given(st.integers(200, 999), st.lists(st.tuples(names, values)), st.sampled_from(["\r\n", "\n"]), st.binary(), cuts)
def test_a_head_is_read_as_written(status, fields, end, body, places):
    text = end.join([f"HTTP/1.1 {status} X", *(f"{name}: {value}" for name, value in fields), "", ""])
    head, rest = read_head(split(text.encode("latin-1") + body, places))
    expected = {}
    for name, value in fields:
        expected.setdefault(name.lower(), []).append(value)
    assert {name: value.split("\n") for name, value in head.headers.items()} == expected
    assert (head.status, rest) == (status, body)


@seeded
@given(
    st.sampled_from(["", "HTTP/1.1 200 OK\r\n", "HTTP/1.1 301 X\n", "HTTP/1.1 100 X\n\n"]),
    soup("HTTP", "/1.1", " 100", " 200", "\r\n", "\n", "\r", " ", ":", "<", "Content-Length:", "Set-Cookie:", "1", ","),
)
def test_any_head_is_read_alike_whole_and_byte_by_byte(start, text):
    data = (start + text).encode("latin-1")
    assert read_head(split(data, ())) == read_head(split(data, range(len(data))))


def dechunk(pieces):
    chunks = ChunkedDecoder()
    return b"".join(map(chunks.feed, pieces)), chunks.done, chunks.surplus, chunks.problem


@seeded
@given(
    st.lists(st.binary(min_size=1)),
    st.sampled_from([b"%x\r\n%b\r\n", b"%X\n%b\n", b"%08x \r\n%b\r\n", b"%x;a=b\r\n%b\r\n"]),
    st.sampled_from([b"", b"A: 1\r\n"]),
    st.binary(max_size=3),
    cuts,
)
def test_chunks_are_read_as_written(pieces, form, trailer, surplus, places):
    sent = b"".join(form % (len(piece), piece) for piece in pieces) + b"0\r\n" + trailer + b"\r\n"
    assert dechunk(split(sent + surplus, places)) == (b"".join(pieces), True, bool(surplus), None)
    for start in split(sent[:-1], places)[:1]:
        body, done, _, problem = dechunk([start])
        assert (b"".join(pieces).startswith(body), done, problem) == (True, False, None)


@seeded
@given(soup("\r\n", "\n", "0", "1", "a", "2\r\nab\r\n", "0\r\n", ";", " "))
def test_any_chunks_are_read_alike_whole_and_byte_by_byte(text):
    data = text.encode("latin-1")
    assert dechunk([data]) == dechunk(split(data, range(len(data))))


def decode(names, pieces):
    decoder, output = decoder_for(",".join(names), 1 << 22), bytearray()
    for number, piece in enumerate([*pieces, b""]):
        decoder.feed(piece, number == len(pieces))
        while not decoder.needs_input and len(output) < 1 << 22:
            step = decoder.step()
            assert len(step) <= STEP
            output += step
    return output, decoder


@seeded
@given(pages, labels, cuts)
def test_codings_are_undone(page, names, places):
    output, decoder = decode(names, split(pack(page, *names), places))
    assert (output, decoder.ended, decoder.problem, decoder.mislabelled) == (page, True, None, None)


@seeded
@given(pages.filter(len), st.sampled_from(list(PACKERS)), st.binary(min_size=1, max_size=300))
def test_bytes_after_a_coding_change_nothing(page, name, junk):
    output, decoder = decode([name], [pack(page, name) + b"\n" + junk])
    assert (output, decoder.ended, decoder.problem) == (page, True, None)


@seeded
@given(st.text(string.ascii_letters + string.digits + string.punctuation + " \n", min_size=32), labels)
def test_text_under_any_label_is_left_as_it_is(text, names):
    assert decode(names, [text.encode()])[0] == text.encode()


@seeded
@given(st.integers(2000, 9000).map(markup), st.sampled_from(list(PACKERS)), st.integers(512, 1000))
def test_a_coding_that_is_cut_short_gives_a_start_and_no_end(page, name, size):
    output, decoder = decode([name], [pack(page, name)[:size]])
    assert (page.startswith(output), decoder.ended, decoder.problem) == (True, False, None)


@seeded
@given(pages, labels, st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 255)), min_size=1, max_size=4), cuts)
def test_a_damaged_coding_ends_without_an_exception(page, names, damage, places):
    sent = bytearray(pack(page, *names))
    for place, byte in damage:
        sent[place % len(sent)] = byte
    output, decoder = decode(names, split(bytes(sent), places))
    assert decoder.needs_input or len(output) >= 1 << 22


urls = st.builds(
    "{}://{}{}".format,
    st.sampled_from(["http", "https"]),
    st.sampled_from(["site.test", "www.site.test", "a.www.site.test", "other.test"]),
    st.sampled_from(["/", "/a", "/a/b"]),
)
set_cookies = soup(
    *("a", "b=1", "=", ";", " ", "; Domain=", "site.test", "www.", "other.test", "test", "; Path=", "/", "/a"),
    *("; Secure", "; Max-Age=", "-", "9", "; Expires=", "1 Jan 2100 00:00:00", "__Host-"),
)


@seeded
@given(st.lists(st.tuples(urls, st.lists(set_cookies, max_size=4)), max_size=4), urls)
def test_a_jar_survives_storage_and_sends_only_safe_text_to_its_own_domain(responses, url):
    jar = CookieJar("site.test")
    for source, lines in responses:
        before = jar.dumps()
        assert jar.update(source, lines, 0) == (jar.dumps() != before)
    header = jar.header(url, 1)
    assert header == CookieJar("site.test", jar.dumps()).header(url, 1)
    assert jar.header("https://other.test/a/b", 1) is None
    assert len(header or "") <= MAX_HEADER
    assert not set((header or "").encode("latin-1")) & set(b"\0\r\n")


@seeded
@given(names, values.filter(lambda value: not set(value) & set(";\x7f")), urls.filter(lambda url: "site" in url))
def test_a_cookie_comes_back_as_it_was_set(name, value, url):
    jar = CookieJar("site.test")
    jar.update(url, [f"{name}={value}"], 0)
    assert jar.header(url, 0) == f"{name}={value}"


def location_of(value):
    response = Response(302, {"location": value})
    resolve_location(response, "https://site.test/dir/page")
    return response


@seeded
@given(soup("http:", "https://", "//", "/", "\\", "..", "?", "#", "@", ":", "[", "]", "%", "%41", " ", "a.test", "8"))
def test_a_location_is_canonical_or_explained(value):
    response = location_of(value)
    if response.location is None:
        assert bool(response.note) == bool(value.strip("\n"))
    else:
        assert canonical(response.location) == response.location
        assert all("!" <= character <= "~" for character in response.location)


@seeded
@given(st.text(st.characters(min_codepoint=0x80, codec="utf-8") | st.sampled_from("a/?%"), max_size=12))
def test_utf_8_in_a_location_leads_where_the_same_link_would(text):
    assert location_of("/x" + text.encode().decode("latin-1")).location == canonical("https://site.test/x" + text)


@seeded
@given(st.lists(st.tuples(st.integers(1, 8), st.booleans(), st.none() | st.integers(0, 20)), max_size=30))
def test_bodies_stay_within_the_budget_and_never_deadlock(bodies):
    unit = 128 << 10
    budget = MemoryBudget(64 * unit)

    async def grow(units, arrived):
        reservation = BudgetReservation(budget)
        try:
            for size in range(1, units + 1):
                await (reservation.grow(size * unit, 8 * unit, arrived=arrived) or asyncio.sleep(0))
                assert budget.used <= 64 * unit
            reservation.shrink(unit)
            await asyncio.sleep(0)
        finally:
            reservation.release()

    async def run():
        tasks = [asyncio.create_task(grow(units, arrived)) for units, arrived, _ in bodies]
        for turn in range(12 * len(bodies) + 1):
            await asyncio.sleep(0)
            for task, (_, _, cancel_at) in zip(tasks, bodies, strict=True):
                if turn == cancel_at:
                    task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError):
                task.result()  # raises if it is still waiting

    asyncio.run(run())
    assert budget.used == 0
