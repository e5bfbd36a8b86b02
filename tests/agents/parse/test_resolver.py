from hypothesis import given

from crawlstream.agents.parse.resolver import Resolver, absolute
from tests.agents.parse.pages import SEEDED, soup


@SEEDED
@given(soup(["#", "?", "/", "..", " ", "\t", "x", "é", "http:", "mailto:"], most=5))
def test_the_cache_gives_each_page_of_a_directory_its_own_answer(href):
    for base in ("http://a.example/dir/one?x=1", "http://a.example/dir/two") * 2:
        assert Resolver(base, "utf-8").absolute(href) == absolute(href, base)
