"""What `--render auto` learns of each host."""

from crawlstream.agents.fetch.browser.app_shell import PageKind
from crawlstream.agents.fetch.browser.history import MAX_MISSES, RETRY_EVERY, RenderHistory

SHELL = PageKind.SHELL
BORDERLINE = PageKind.BORDERLINE
FULL = PageKind.FULL


def test_a_host_where_rendering_adds_nothing_is_left_alone_but_for_a_look_now_and_then():
    history, host = RenderHistory(), (b"job", "a.test")
    for _ in range(MAX_MISSES):
        assert history.should_render(host, SHELL) and not history.should_render(host, BORDERLINE)
        history.record_result(host, False)
    assert sum(history.should_render(host, SHELL) for _ in range(3 * RETRY_EVERY)) == 3
    history.record_result(host, True)
    assert [history.should_render(host, kind) for kind in (SHELL, BORDERLINE, FULL)] == [True, True, False]
    for _ in range(MAX_MISSES):
        history.record_result(host, False)
    assert [history.should_render(host, kind) for kind in (SHELL, BORDERLINE)] == [True, False]


def test_the_host_that_was_used_least_recently_is_forgotten():
    history, (a, b, c) = RenderHistory(2), ((b"job", name) for name in "abc")
    history.record_result(a, True)
    history.record_result(b, True)
    history.should_render(a, SHELL)
    history.record_result(c, True)
    assert [history.should_render(host, BORDERLINE) for host in (a, b, c)] == [True, False, True]
