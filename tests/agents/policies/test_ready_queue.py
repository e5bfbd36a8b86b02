import math

from crawlstream.agents.policies.ready_queue import ReadyQueue, Timer


def test_a_timer_fires_once_at_the_earliest_time_it_was_set_for():
    queue, timer = ReadyQueue(), Timer(print)
    for due in 30, 10, 20:
        queue.add_at(timer, due)
    assert (queue.next_time(), queue.pop(9.9), queue.pop(10), queue.pop(99)) == (10, None, timer, None)
    assert queue.next_time() == math.inf


def test_a_host_that_has_answered_does_not_wait_behind_a_flood_of_new_ones():
    queue, timers = ReadyQueue(), [Timer(print) for _ in range(100)]
    timers[-1].has_answered = True
    for timer in timers + timers:
        queue.add_ready(timer)
    order = list(iter(lambda: queue.pop(0), None))
    assert len(order) == 100 and timers[-1] in order[:2]
