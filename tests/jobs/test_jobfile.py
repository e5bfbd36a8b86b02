"""TOML gives every line below a heading to that table, so an option that is added at the end of a file lands in it."""

import pytest

from crawlstream.jobs.jobfile import read_job_file
from crawlstream.schemas.errors import InputError

RULE = "[[rules]]\n[rules.fields]\nname = 'h1'\n"


@pytest.fixture
def read(tmp_path):
    def run(text):
        (file := tmp_path / "job.toml").write_text(text)
        return read_job_file(file)[1]

    return run


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[headers]\nAccept = "a/b"\nproxies = "secret:pool"', r"proxies is a job option.*under \[headers\]. Move it"),
        ("[headers]\nmax-pages = 5", "max-pages is a job option"),
        ('[cookies]\nbasic_auth = "secret:shop"', r"under \[cookies\]"),
        ('[proxies]\neu = "p.test:1"\nrender = "always"', r"render is a job option.*under \[proxies\]"),
        ('[extract]\na = "h1"\nrender = "always"', r"render is a job option.*under \[extract\].*css = "),
        ('[extract]\nexclude = "/cart"', "exclude is a job option"),
        ('[extract]\njob = "my-shop"', "job is a job option"),
        (RULE + "delay = 5", r"delay is a job option.*under \[rules.fields\]"),
        (RULE + 'follow = "a.next"', "follow is a key of the rule"),
        ('[[rules]]\nfollow = "a"\nmax_depth = 2', r"max_depth is a job option.*under \[\[rules\]\]"),
        ('[domains."a.com"]\ndelay = 1\nmax_pages = 5', "max_pages is an option of the whole job"),
        ('[domains."a.com".headers]\nbearer_auth = "secret:a"', r'under \[domains."a.com".headers\]'),
        ('[domains.a.com.headers]\nbearer_auth = "secret:a"', r'under \[domains."a.com".headers\]'),
        ('allowed_domains = ["a.com"]', "not a job option; use scope"),
        ('auth = "me:pw"', "use basic_auth"),
        ('user_agent = ["a", "b"]', "user_agents takes a list"),
        ('[[extract]]\na = "h1"', r"under \[extract\]"),
    ],
)
def test_it_is_refused_with_what_to_do(read, text, problem):
    with pytest.raises(InputError, match=problem):
        read(text)


def test_names_that_only_look_like_options_are_taken(read):
    options = read('[headers]\nScope = "a"\n[extract]\nscope = ".s"\njob = "h1"\nurls = "a"\ninclude = { css = ".i" }')
    assert [field.name for field in options["extract"]] == ["scope", "job", "urls", "include"]
    assert options["headers"] == (("Scope", "a"),)


def test_among_weights_it_is_still_a_pattern(read, caplog):
    assert read("[weights]\ndelay = 5")["weights"] == (("delay", 5),)
    assert "delay stands under [weights]" in caplog.text
