"""The limits as Redis keeps them. They go by its clock, so the workers' clocks need not agree."""

from crawlstream.agents.fetch.gate import LONGEST_WAIT

TRANSIT_SECONDS = 0.01  # added to a gap, since the first of two requests may be the slower on its way
HELD_SECONDS = 2.0  # an address stays seized this long, unless its holder says that it has written

# ARGV[1] is a JSON list with a step for each key. The answer has a wait for each, in microseconds.
STEPS = f"""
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
function steps.seize(key, gap, token, own, waited)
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
