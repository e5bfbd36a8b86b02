from crawlstream.agents.policies.breaker import Breaker


def test_the_breaker_opens_after_five_failures_in_a_row_and_a_probe_closes_it():
    breaker = Breaker()
    for up in [False] * 4 + [True] + [False] * 4:
        breaker.record(0, up=up)
    assert not breaker.open
    breaker.record(100, up=False)
    assert breaker.open and not breaker.record(100.5, up=False) and breaker.probe_at == 101
    pauses = []
    for _ in range(6):
        breaker.record(breaker.probe_at, up=False, probe=True)
        pauses.append(breaker.pause)
    assert pauses == [2, 4, 8, 16, 30, 30] and breaker.down_for == 61
    assert (
        breaker.gave_up(60, seeded_at=0)
        and not breaker.gave_up(62, seeded_at=0)
        and not breaker.gave_up(60, seeded_at=500)
    )
    breaker.record(200, up=True, probe=True)
    assert (breaker.open, breaker.failures, breaker.down_for) == (False, 0, 0)


def test_a_day_without_a_worker_is_not_a_day_of_the_hosts_failure():
    breaker = Breaker()
    for _ in range(5):
        breaker.record(0, up=False)
    breaker.record(86400, up=False, probe=True)
    assert not breaker.gave_up(300, seeded_at=0)
