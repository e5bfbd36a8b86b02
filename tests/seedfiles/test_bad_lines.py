import pytest

from crawlstream.schemas.records import Seed
from crawlstream.schemas.seeds import raw_seed
from crawlstream.schemas.urls import seed_url
from tests.seedfiles.reading import read

A, B = "https://a.example/", "https://b.example/"
SURROUNDINGS = {
    "text": f"# seeds\n{A}\n%s\n{B}\n",
    "csv": f'url,name\n{A},Ann\n%s\n{B},"Bo"\n',
    "jsonl": f'\n{{"url": "{A}"}}\n%s\n{{"url": "{B}"}}\n',
}


@pytest.mark.parametrize(
    ("kind", "line", "cause"),
    [
        ("text", "not a url", "not a URL"),
        ("text", "ftp://c.example/", "only http"),
        ("text", "https://me:secret@c.example/", "credentials"),
        ("text", "https://c.example/\0x", "NUL"),
        ("text", f"{A} {B}", "more than one URL"),
        ("text", A + "x" * 20_000, "longer than 16384"),
        ("text", A + " " * 2**21 + "x", "the line is longer"),
        ("csv", "n/a,Cy", "not a URL"),
        ("csv", ",c.example", "no URL in column 1"),
        ("csv", "https://me:secret@c.example/,Cy", "credentials"),
        ("csv", "https://c.example/a,b,Cy", "more cells than the header"),
        ("csv", 'https://c.example/,"Cy', "quote is not closed"),
        ("csv", "https://c.example/," + "x" * 2**21, "the line is longer"),
        ("jsonl", '{"url": "https://me:secret@c.example/', "not valid JSON"),
        ("jsonl", '{"a":' * 50_000, "not valid JSON"),
        ("jsonl", '{"url": "c.example", "a": "\\ud800"}', "not valid JSON"),
        ("jsonl", "{}", '"url" is missing'),
        ("jsonl", '{"url": 5}', '"url" is missing'),
        ("jsonl", '{"url": ""}', "empty"),
        ("jsonl", '["c.example"]', "not a URL"),
        ("jsonl", '{"url": "c.example", "priority": "high"}', '"priority" must be'),
        ("jsonl", '{"url": "c.example", "priority": 1.5}', '"priority" must be'),
        ("jsonl", '{"url": "c.example", "refetch": "maybe"}', '"refetch" must be'),
        ("jsonl", '{"url": "c.example", "meta": [1]}', '"meta" must be'),
        ("jsonl", '{"url": "c.example", "job": "a/b"}', '"job" must be'),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_bad_line_is_reported_and_answered_and_the_rest_goes_on(kind, line, cause):
    (first, bad, last), [(number, reported)] = read(SURROUNDINGS[kind] % line)
    assert (first.url, last.url, number) == (A, B, 3)
    assert cause in reported
    assert "secret" not in reported
    assert line.startswith(bad.url.strip('"')) or bad.url in line
    with pytest.raises(ValueError):
        seed_url(bad.url)


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("csv", "c.example," + "é" * 40_000),
        ("csv", 'c.example,"\n' + "x" * 70_000 + '"'),
        ("jsonl", '{"url": "c.example", "a": "' + "x" * 70_000 + '"}'),
    ],
    ids=["cell", "cell of two lines", "object"],
)
def test_meta_that_is_too_large_is_reported_as_it_will_be_answered(kind, line):
    seeds, problems = read(SURROUNDINGS[kind] % line)
    assert problems == [(3, raw_seed(b"", seeds[1]).problem)] == [(3, '"meta" is over 64 KiB')]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"not a url\n{A}", Seed("not a url")),
        (f"url,name\nn/a,Cy\n{A},Ann", Seed("n/a", meta={"name": "Cy"})),
        (f"name,url\nCy,\nAnn,{A}", Seed("Cy,", meta={"name": "Cy"})),
        (f"1,broken\n2,{A}", Seed("broken", meta={"column_1": "1"})),
        (f"Cy,htp://c.example\nAnn,{A}", Seed("htp://c.example", meta={"column_1": "Cy"})),
        (f'{{"id": 7, "job": "j"}}\n{A}', Seed('{"id": 7, "job": "j"}', "j", meta={"id": 7})),
    ],
)
def test_a_bad_first_seed_is_no_header_and_keeps_its_meta(content, expected):
    (bad, good), problems = read(content)
    assert (bad, good.url, len(problems)) == (expected, A, 1)


def test_a_quote_that_is_never_closed_loses_no_other_row():
    seeds, problems = read(f'url,name\n{A},"Ann\n' + f"{B},Bo\n" * 3000 + "bad,Cy\n")
    assert seeds[1:-1] == [Seed(B, meta={"name": "Bo"})] * 3000
    assert [number for number, _ in problems] == [2, 3003]


def test_line_numbers_count_the_lines_inside_cells():
    assert read(f'Title\r\nurl,note\r\n{A},"a\r\nb"\r\n\r\nbad,c\r\n')[1] == [(6, "not a URL")]
