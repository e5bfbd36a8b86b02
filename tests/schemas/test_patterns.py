import random
import re
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from crawlstream.schemas import patterns
from crawlstream.schemas.patterns import PatternTimeoutError, UrlPattern

pytestmark = pytest.mark.filterwarnings("ignore:Possible (nested )?set:FutureWarning")

SLUG = "https://a.example/" + "a" * 7000
ATOMS = [*"ab/.1A-", r"\.", r"\w", r"\W", r"\d", r"\S", "[ab]", "[^/]", r"[^\Wa]", "[A-b]", "[[:alpha:]]", "{e}", "ſ"]
POSITIONS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", "(?<=a)", "(?<![/b])"]
REPEATS = ["", "", "", "*", "+", "?", "*?", "+?", "{2}", "{,2}", "{1,3}?", "{2,}"]
GROUPS = ["(", "(", "(?:", "(?i:", "(?-i:", "(?a:"]


def random_pattern(rng, depth=0):
    parts = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.random()
        if kind < 0.1:
            parts.append(rng.choice(POSITIONS))
        elif kind < 0.15:
            parts.append("|")
        elif kind < 0.2 and depth < 2:
            parts.append(f"{rng.choice(['(?=', '(?!', '(?>'])}{random_pattern(rng, depth + 1)})")
        elif kind < 0.4 and depth < 2:
            parts.append(f"{rng.choice(GROUPS)}{random_pattern(rng, depth + 1)}){rng.choice(REPEATS)}")
        else:
            parts.append(rng.choice(ATOMS) + rng.choice(REPEATS))
    return "".join(parts)


@pytest.mark.parametrize("searches_left_to_re2", [0, 1000], ids=["regex", "re2"])
def test_both_engines_agree_with_re(searches_left_to_re2, monkeypatch):
    # A few of these backtrack for about as long as a search may take, so the machine's speed would decide.
    monkeypatch.setattr(patterns, "_MAX_SECONDS", 60.0)
    monkeypatch.setattr(patterns, "_BUDGET_SECONDS", 60.0)
    rng = random.Random(searches_left_to_re2)
    for _ in range(1000):
        source = rng.choice(["", "", "(?i)", "(?x)"]) + random_pattern(rng)
        pattern = UrlPattern(source)
        pattern._searches_left_to_re2 = searches_left_to_re2
        for _ in range(10):
            url = "".join(rng.choices([*"aabAB/.1-s]", "{e}"], k=rng.randint(1, 8)))
            assert pattern.search(url) == bool(re.search(source, url)), (source, url)


@pytest.mark.parametrize(
    "source",
    [
        *("", "(?!)", r"/(\w+)/\1/", r"(?i)/(?P<a>\w+)/(?P=a)/", r"(/ab)?(?(1)/AB|/x)", r"\w++/", r"a++b", "(?#x)ab"),
        *("(?x) / a b  # comment", "ab{,}", "/{id}", "[[:alpha:]]/", r"\N{SOLIDUS}\141", "é", "[^é]b", "b{1500}"),
        *("((a{999}){999}){999}", "(?i)\u212a", "(?ai)\u212a"),
    ],
)
def test_rarer_syntax_means_what_it_does_in_re(source):
    for path in ("/ab/ab/", "/ab/AB/", "/x/{id}", "/a]/k", "/" + "b" * 1500):
        url = "https://a.example" + path
        assert UrlPattern(source).search(url) == bool(re.search(source, url)), url


def test_a_rule_may_use_the_syntax_of_regex():
    assert UrlPattern("/[[:digit:]]+$", regex_syntax=True).search("https://a.example/12")
    assert UrlPattern("/(?:product){e<=1}/", regex_syntax=True).search("https://a.example/produkt/")


def test_a_url_that_is_not_ascii_is_searched_as_it_would_be_requested():
    assert UrlPattern("/caf%C3%A9$").search("https://a.example/café")


@pytest.mark.parametrize("source", ["(", "a**", r"\p{L}", "(?<=a+)b", "a{99999999999}", "(" * 2000 + ")" * 2000])
def test_what_does_not_compile(source):
    with pytest.raises(ValueError, match="is not a regular expression"):
        UrlPattern(source)


@pytest.mark.parametrize("source", [r"/(\w+-?)+\.html$", r"/(a|aa)+\.html$"])
def test_a_pattern_that_backtracks_gets_its_answer_from_any_thread(source):
    pattern = UrlPattern(source)
    urls = [SLUG + "!.html", SLUG + "!/a.html"] * 500
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(pattern.search, urls)) == [False, True] * 500


@pytest.mark.parametrize("source", [r"/(a|aa)+(?<=a)\.html$", "((a?){999}){999}"])
def test_a_pattern_that_no_engine_can_finish_times_out(source):
    with pytest.raises(PatternTimeoutError, match="takes too long") as caught:
        UrlPattern(source).search(SLUG + "!.html")
    assert caught.value.source == source


class Engine:
    """Stands for `regex` and the clocks. Each search times out, after using at least `overrun` seconds."""

    def __init__(self, monkeypatch, overrun):
        self.now = 0.0
        self.overrun = overrun
        self.timeouts = []
        monkeypatch.setattr(patterns, "monotonic", lambda: self.now)
        monkeypatch.setattr(patterns, "thread_time", lambda: self.now)

    def search(self, url, concurrent, timeout):
        self.timeouts.append(timeout)
        self.now += max(timeout * 1.1, self.overrun)
        raise TimeoutError


@pytest.mark.parametrize("overrun", [0, 0.002])
def test_a_slow_pattern_gets_less_time_until_it_has_rested(monkeypatch, overrun):
    engine = Engine(monkeypatch, overrun)
    pattern = UrlPattern("(?=a)")
    pattern._regex = engine
    for _ in range(1000):
        with pytest.raises(PatternTimeoutError):
            pattern.search(SLUG)
    assert engine.now < 0.2
    engine.now += 10
    with pytest.raises(PatternTimeoutError):
        pattern.search(SLUG)
    assert engine.timeouts[-1] == engine.timeouts[0] > engine.timeouts[-2]


def test_a_slow_pattern_still_answers_for_ordinary_urls():
    pattern = UrlPattern(r"/(a|aa)+(?<=a)\.html$")
    for _ in range(50):
        with pytest.raises(PatternTimeoutError):
            pattern.search(SLUG + "!.html")
    assert pattern.search("https://a/a.html")


def test_the_work_of_other_threads_does_not_time_a_pattern_out(monkeypatch):
    monkeypatch.setattr(patterns, "thread_time", lambda: 0.0)
    pattern = UrlPattern("(?=a)")
    pattern._regex = Mock(search=Mock(side_effect=[TimeoutError, TimeoutError, "a match"]))
    assert pattern.search(SLUG)
