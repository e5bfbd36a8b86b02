"""The limits as Redis keeps them. They go by its clock, so the workers' clocks need not agree."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from redis.asyncio import Redis

# An address is held from before a request until its gap after it, however late the worker gets to write.
_HELD_SECONDS = 1.0
_SEIZE = """
if redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return 0 end
return math.max(1, redis.call('PTTL', KEYS[1]))
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end"
_RESERVE = """
local clock = redis.call('TIME')
local now, gap = clock[1] * 1e6 + clock[2], tonumber(ARGV[1])
local due = math.max(now, (tonumber(redis.call('GET', KEYS[1])) or 0) + gap)
if due - now <= tonumber(ARGV[2]) then
    redis.call('SET', KEYS[1], string.format('%.0f', due), 'PX', math.ceil((due - now + gap) / 1000) + 1)
end
return due - now
"""


async def seize(key: str, token: bytes, gap: float, client: "Redis") -> float:
    """0 if it is ours, else the most seconds for which it is another's."""
    return await _run(client, _SEIZE, key, token, math.ceil((gap + _HELD_SECONDS) * 1000)) / 1000


async def release(key: str, token: bytes, after: float, client: "Redis") -> None:
    await _run(client, _RELEASE, key, token, math.ceil(after * 1000))


async def reserve(key: str, gap: float, most: float, client: "Redis") -> float:
    """The seconds until the next free time, which is taken unless they are more than `most`."""
    return await _run(client, _RESERVE, key, round(gap * 1e6), round(most * 1e6)) / 1e6


async def _run(client: "Redis", script: str, key: str, *arguments: object) -> int:
    return int(await client.execute_command("EVAL", script, 1, key, *arguments) or 0)
