"""The workers' clock: seconds since 1970 that never jump, and that keep counting while the machine is suspended."""

import time

# A lease must run out during a suspend, which Linux's plain monotonic clock would not notice.
_CLOCK: int = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_OFFSET = time.time() - time.clock_gettime(_CLOCK)


def now() -> float:
    return time.clock_gettime(_CLOCK) + _OFFSET
