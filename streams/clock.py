"""Seconds since 1970 that never step, and that go on counting while the machine sleeps."""

import time

# A lease must run out during a suspend, which Linux's plain monotonic clock would not notice.
_CLOCK: int = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_OFFSET = time.time() - time.clock_gettime(_CLOCK)


def now() -> float:
    return time.clock_gettime(_CLOCK) + _OFFSET
