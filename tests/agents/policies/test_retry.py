import pytest

from crawlstream.agents.policies.retry import back_off, retry_after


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
