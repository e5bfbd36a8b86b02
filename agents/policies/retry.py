"""Which failures are tried again, and when."""

import random
import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

RETRY_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})
MAX_RETRY_AFTER = 3600.0
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 0.5, 60.0


def back_off(attempts: int) -> float:
    """Seconds to wait after so many tries. The jitter keeps URLs that failed together from returning together."""
    return min(_LONGEST_BACK_OFF, _FIRST_BACK_OFF * 2.0 ** (attempts - 1)) * random.uniform(1, 1.5)


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that the server asks for. A date is read against the server's own clock."""
    value = headers.get("retry-after", "").partition("\n")[0].strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
        return min(MAX_RETRY_AFTER, float(value))
    if (until := _date(value)) is None:
        return None
    return min(MAX_RETRY_AFTER, max(0.0, until - (_date(headers.get("date", "")) or now)))


def _date(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None
