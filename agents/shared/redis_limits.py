"""--ip-delay and --max-rate as Redis keeps them for all workers, by its own clock, so that theirs need not agree."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import orjson

from crawlstream.agents.fetch.gate import LONGEST_WAIT
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.streams.clock import now

if TYPE_CHECKING:
    from redis.asyncio import Redis

TRANSIT_SECONDS = 0.01  # added to a delay, since the first of two requests may be the slower on its way
HELD_SECONDS = 2.0  # an address stays acquired this long, unless its holder releases it
_LONGEST_RELEASE = 0.02  # a release waits so long for another call to go with

# ARGV[1] is a JSON list with a step for each key. The answer has a wait for each, in microseconds.
_SCRIPT = f"""
local LONGEST, TRANSIT, HELD, GRACE = {LONGEST_WAIT}, {TRANSIT_SECONDS}, {HELD_SECONDS}, 0.05
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local steps = {{}}

local function load(key)
    local row = redis.call('GET', key)
    return row and cmsgpack.unpack(row) or {{last = 0}}
end

local function save(key, row, seconds)
    redis.call('SET', key, cmsgpack.pack(row), 'PX', math.ceil((seconds + HELD + LONGEST) * 1000))
end

-- 0 if the address is now this token's. Whoever has waited longest is next, so that no worker starves.
function steps.acquire(key, gap, token, own, waited)
    local row, spacing = load(key), gap + math.min(gap, TRANSIT)
    local last = math.min(row.last, now)  -- the clock may have been set back
    local wait = last + spacing - now
    if row.holder == token or (row.domain == own and not row.holder) then
        wait = 0
    elseif row.holder and wait + HELD > 0 then
        wait = math.max(wait, math.min(gap, TRANSIT))
    end
    if row.next and row.next ~= token and row.since <= now - waited and now < row.lapses then
        return math.max(wait, math.min(gap, row.lapses - now), 0.001)
    elseif wait <= 0 then
        save(key, {{last = now, holder = token}}, gap)
        return 0
    elseif wait <= LONGEST then
        row.last, row.next, row.since, row.lapses = last, token, now - waited, now + wait + GRACE
        save(key, row, gap)
    end
    return wait
end

function steps.release(key, gap, token, domain, ago)
    local row = load(key)
    if row.holder == token then
        row.last, row.holder, row.domain = now - ago, nil, domain
        save(key, row, gap)
    end
    return 0
end

-- The job's next free time, which is taken unless it is too far off.
function steps.reserve(key, gap)
    local wait = math.max(0, load(key).last + gap - now)
    if wait <= LONGEST then
        save(key, {{last = now + wait}}, wait + gap)
    end
    return wait
end

local waits = {{}}
for i, step in ipairs(cjson.decode(ARGV[1])) do
    waits[i] = math.ceil(steps[step[1]](KEYS[i], unpack(step, 2)) * 1e6)
end
return waits
"""


class _Step(NamedTuple):
    """One call of a function in the script."""

    key: str
    call: tuple[str | float, ...]  # the function's name and arguments


class RedisLimiter:
    """Runs the script for SharedLimiter. One call is under way at a time, with all steps that gathered meanwhile.

    Each answer is a wait in seconds, or None without Redis.
    """

    def __init__(self, redis: RedisLink) -> None:
        self._redis = redis
        self._questions: list[tuple[_Step, asyncio.Future[float | None]]] = []
        self._releases: list[tuple[_Step, float]] = []  # with the time of each
        self._sender: asyncio.Task[None] | None = None
        self._release_timer: asyncio.TimerHandle | None = None

    def acquire(
        self, address: str, delay: float, token: str, exempt_domain: str, waited: float
    ) -> asyncio.Future[float | None]:
        """0 if `token` now holds the address. No delay is kept after a request of `exempt_domain`."""
        return self._ask(_Step(address, ("acquire", delay, token, exempt_domain, waited)))

    def release(self, address: str, delay: float, token: str, domain: str) -> None:
        """The holder's request has just been written."""
        self._releases.append((_Step(address, ("release", delay, token, domain)), now()))
        if self._release_timer is None:
            wait = min(delay / 2, _LONGEST_RELEASE)
            self._release_timer = asyncio.get_running_loop().call_later(wait, self._send_soon)

    def reserve(self, job: str, delay: float) -> asyncio.Future[float | None]:
        """Takes the job's next free time."""
        return self._ask(_Step(job, ("reserve", delay)))

    def _ask(self, step: _Step) -> asyncio.Future[float | None]:
        answer: asyncio.Future[float | None] = asyncio.get_running_loop().create_future()
        self._questions.append((step, answer))
        self._send_soon()
        return answer

    def _send_soon(self) -> None:
        if self._sender is None:
            self._sender = asyncio.create_task(self._send())

    async def _send(self) -> None:
        while self._questions or self._releases:
            if self._release_timer:
                self._release_timer.cancel()
                self._release_timer = None
            releases = [_Step(step.key, (*step.call, now() - released_at)) for step, released_at in self._releases]
            questions = self._questions
            self._releases = []
            self._questions = []
            steps = releases + [step for step, _ in questions]
            waits = await self._redis.call_at_once(partial(self._run_script, steps))
            for index, (_, answer) in enumerate(questions, len(releases)):
                if not answer.done():
                    answer.set_result(waits[index] / 1e6 if waits else None)
        self._sender = None

    async def _run_script(self, steps: list[_Step], client: "Redis") -> list[int]:
        keys = [f"{self._redis.prefix}:limit:{step.key}" for step in steps]
        calls = orjson.dumps([step.call for step in steps])
        waits: list[int] = await client.eval(_SCRIPT, len(keys), *keys, calls)
        return waits
