import subprocess
import sys
import tracemalloc

import pytest
from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given, settings
from hypothesis import strategies as st
from publicsuffixlist import PublicSuffixList

from crawlstream.schemas.domains import Domains, bundled_suffix_list, partition_of

DOMAINS = Domains(bundled_suffix_list())


@pytest.mark.parametrize(
    ("hostname", "domain"),
    [
        ("www.example.com", "example.com"),
        ("www.example.com.", "example.com"),
        ("a.b.c.d.e.f.g.h.i.j.k.example.co.uk", "example.co.uk"),
        ("x.alice.github.io", "alice.github.io"),
        ("a.b.unlisted", "b.unlisted"),
        ("co.uk.", "co.uk"),
        ("localhost", "localhost"),
        ("127.0.1.2", "127.0.1.2"),
        ("1.2.3.4.example.com", "example.com"),
        ("[::ffff:7f00:1]", "[::ffff:7f00:1]"),
        ("a..example.com", "example.com"),
        (".", "."),
    ],
)
def test_domain(hostname, domain):
    assert DOMAINS.of(hostname) == DOMAINS.of(hostname) == domain


def test_the_given_list_is_the_one_used():
    domains = Domains("// comment\r\n\r\nexample.com more\r\n*.公司.cn\r\n!www.公司.cn\r\n")
    assert domains.of("a.b.example.com") == "b.example.com"
    assert domains.of("a.b.co.uk") == "co.uk"
    assert domains.of("a.b.c.xn--55qx5d.cn") == "b.c.xn--55qx5d.cn"
    assert domains.of("a.www.xn--55qx5d.cn") == "www.xn--55qx5d.cn"


def test_bundled_list_is_bare_and_fits_a_kafka_record():
    text = bundled_suffix_list()
    assert text.isascii() and "//" not in text and "\n\n" not in text
    assert 100_000 < len(text) < 500_000


def test_agrees_with_the_library_under_every_rule():
    library = PublicSuffixList()
    for rule in bundled_suffix_list().split():
        for labels in ("a.", "c.b.a."):
            name = labels + rule.lstrip("!").replace("*", "any")
            assert DOMAINS.of(name) == (library.privatesuffix(name) or name)


def test_cache_is_bounded():
    domains = Domains("com")
    tracemalloc.start()
    try:
        for number in range(140_000):
            domains.of(f"{number:0200}")
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 20 * 2**20


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(st.text() | st.text(min_size=254), st.integers(1, 500))
def test_partition_is_that_of_the_java_compatible_partitioner(key, count):
    partitions = list(range(count))
    assert partition_of(key, count) == DefaultPartitioner()(key.encode(), partitions, partitions)


def test_import_is_light():
    code = "import sys, crawlstream.schemas.domains; print(*{'aiokafka', 'faust'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
