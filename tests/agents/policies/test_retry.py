import pytest

from crawlstream.agents.policies.retry import NetworkOutage, ProxyOutages, back_off, retry_after


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"retry-after": " 120\n5"}, 120),
        ({"retry-after": "9" * 5000}, 3600),
        ({"retry-after": "Thu, 01 Jan 1970 00:17:00 GMT"}, 20),
        ({"retry-after": "Thursday, 01-Jan-70 00:17:00 GMT"}, 20),
        ({"retry-after": "Thu Jan  1 00:00:01 1970"}, 0),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:30 GMT", "date": "Mon, 01 Jan 2001 00:00:00 GMT"}, 30),
        *(({"retry-after": value}, None) for value in ("", "-1", "soon", "nan", "\xb2", "1 Jan 99999 0:0")),
    ],
)
def test_retry_after(headers, expected):
    assert retry_after(headers, 1000) == expected


def test_back_off_doubles_up_to_a_minute_with_jitter():
    for attempts, least in (1, 0.5), (2, 1), (3, 2), (101, 60):
        pauses = {back_off(attempts) for _ in range(20)}
        assert len(pauses) > 1 and least <= min(pauses) <= max(pauses) <= 1.5 * least


def test_hosts_that_died_one_by_one_are_no_outage_when_only_they_remain():
    outage = NetworkOutage()
    for number in range(20):
        outage.failed(f"dead{number}", number)
        outage.answered("a"), outage.answered("b")
    for number in range(20):
        outage.failed(f"dead{number}", 30, newly=False)
    assert not outage.active


@pytest.mark.parametrize(("failing", "answering", "ours"), [(7, 0, False), (8, 0, True), (30, 1, True), (30, 5, False)])
def test_the_fault_is_ours_when_nearly_all_hosts_fail(failing, answering, ours):
    outage = NetworkOutage()
    for number in list(range(failing)) * 2:
        outage.failed(f"dead{number}", 1)
        if answering and number % 4 == 0:
            outage.answered(f"alive{number % answering}")
    assert (outage.pause(300, 2) is not None) == ours


def test_an_outage_backs_off_and_ends_with_an_answer_or_with_time():
    outage, pauses = NetworkOutage(), []
    for now in range(0, 4000, 100):
        for number in range(10):
            outage.failed(str(number), now)
        pauses.append(outage.pause(300, now))
    assert pauses == [1] + [30] * 35 + [None] * 4
    outage.answered("0"), outage.answered("1")
    assert not outage.active


def test_urls_wait_for_a_proxy_for_their_patience_in_few_tries():
    outages, now, tries = ProxyOutages(), 1000.0, 0
    while pause := outages.pause("key", 300, 0, now):
        now, tries = now + pause, tries + 1
    assert now == pytest.approx(1300, abs=0.1) and tries < 20
    assert outages.pause("key", 300, 0, now + 1) is None
    assert outages.pause("other", 300, 0, now + 1) == 1
    assert outages.pause("key", 300, now + 2, now + 3) == 1  # a later seed
    outages.got_through("key")
    assert outages.pause("key", 300, 0, now + 400) == 1
