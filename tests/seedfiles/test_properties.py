import contextlib
import csv
import gzip
import io
import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.records import Seed
from crawlstream.schemas.urls import seed_url
from crawlstream.seedfiles.checks import plain_url
from crawlstream.seedfiles.lines import read_lines
from tests.seedfiles.reading import Pipe, read

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def joined(*pieces, size=12):
    return st.lists(st.sampled_from(pieces), max_size=size).map("".join)


urls = st.builds(
    "{}{}/p{}x".format,
    st.sampled_from(["", "http://", "https://"]),
    st.sampled_from(["a.example", "bücher.example", "127.0.0.1:81"]),
    joined(*"a/?=,;|%é"),
)
cells = joined(*"a1é字 ,;\t|\"'#\n", "https://b.example/").map(str.strip)


@seeded
@given(
    st.lists(st.tuples(urls, cells, cells), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(["url", "a", "b"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_table_comes_back_as_it_was_written(rows, delimiter, quoting, names, encoding):
    seeds = [Seed(url, meta={"a": "n" + a, "b": "n" + b}) for url, a, b in rows]
    writer = csv.DictWriter(file := io.StringIO(), names, delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows({"url": seed.url, **seed.meta} for seed in seeds)
    assert read(file.getvalue().encode(encoding)) == (seeds, [])


@seeded
@given(st.lists(urls, max_size=5))
def test_a_list_under_a_heading_comes_back_as_it_was_written(written):
    assert read("\n".join(["url", *written])) == ([Seed(url) for url in written], [])


metas = st.dictionaries(cells, cells | st.integers() | st.none(), min_size=1, max_size=3)


@seeded
@given(st.lists(st.builds(Seed, urls, st.none(), st.integers(), st.none() | metas, st.booleans()), max_size=3))
def test_json_lines_come_back_as_they_were_written(seeds):
    assert read("\n".join(json.dumps(vars(seed)) for seed in seeds)) == (seeds, [])


@settings(seeded, max_examples=1000)
@given(joined(*'\n\n\r,;\t"{}[]:# \0é', "url", '"url"', "a.example", "https://a.example/", "sep=", "1", size=30))
def test_any_text_gives_one_report_for_each_seed_that_will_be_refused(text):
    with contextlib.suppress(InputError):
        seeds, problems = read(text)
        refused = 0
        for seed in seeds:
            try:
                seed_url(seed.url)
            except ValueError:
                refused += 1
        assert refused == len(problems) == len(dict(problems))


@seeded
@given(joined(*"\r\r\naé𝄞", size=30), st.integers(1, 5), st.sampled_from(["utf-8", "utf-16"]), st.booleans())
def test_lines_do_not_depend_on_how_the_bytes_arrive(text, size, encoding, zipped):
    data = ("#" * 4300 + text).encode(encoding)  # the first bytes are always taken together
    sent = gzip.compress(data) if zipped else data
    cuts = range(max(0, len(sent) - 150), len(sent), size)
    pieces = [sent[: cuts[0]], *(sent[cut : cut + size] for cut in cuts)]
    assert list(read_lines(Pipe(pieces))) == list(read_lines(io.BytesIO(data)))


@seeded
@given(st.from_regex(plain_url.__self__.pattern.replace("}+", "}"), fullmatch=True))
@example(("a" * 44 + ".") * 5 + "b" * 24 + "/" + "^" * 4000)
@example("http.example:0/@a:b@c")
def test_the_quick_check_passes_only_good_urls(text):
    assert plain_url(text)
    assert seed_url(text).startswith("http")
