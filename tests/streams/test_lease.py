from crawlstream.streams.lease import Lease


def test_the_lease_runs_from_the_start_of_a_commit_that_recorded_it():
    lease = Lease()
    assert not lease.held(100) and lease.lacking(100) and lease.before_commit(100)
    assert not lease.held(101)  # the commit has not ended
    lease.after_commit(100)
    assert lease.held(102.9) and lease.needs_commit(102.9) and not lease.held(103)
    assert lease.needs_commit(110) and not lease.before_commit(110) and not lease.needs_commit(111)
