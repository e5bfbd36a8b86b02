"""A job's pages of all domains, in Redis.

One script enters a page and returns those that hold its tags. A page keeps the time at which it first came, and is
shown only earlier ones, so no two point at each other.
"""

from typing import TYPE_CHECKING

import msgspec

from crawlstream.agents.policies.duplicates.fingerprint import Fingerprint
from crawlstream.agents.policies.duplicates.similarity import Sketch, alike, own_numbers, sketch_of
from crawlstream.agents.tables.duplicates import tag
from crawlstream.schemas.codec import Codec

if TYPE_CHECKING:
    from redis.asyncio import Redis

KEPT_SECONDS = 24 * 3600

_MOST_PIECES, _MOST_LINKS = 64, 64  # Redis holds them in memory
_ANCHORS = 3
# KEYS: the page, then its pointers. A pointer is void once its holder has expired, or has changed and dropped the tag.
_ENTER = """
local page, seconds, found, tags = KEYS[1], ARGV[1], {}, {}
local clock = redis.call('TIME')
local since = redis.call('HGET', page, 's') or string.format('%d%06d', clock[1], clock[2])
for n = 2, #KEYS do
    tags[n - 1] = string.sub(KEYS[n], -12)
    local id = redis.call('GET', KEYS[n])
    local holder = id and id ~= ARGV[4] and string.sub(page, 1, -17) .. id
    local held = holder and redis.call('HMGET', holder, 's', 't', 'd', 'r')
    if held and held[1] and string.find(held[2], tags[n - 1], 1, true) then
        if held[3] ~= ARGV[2] and tonumber(held[1]) < tonumber(since) then found[held[4]] = holder end
    else
        redis.call('SET', KEYS[n], ARGV[4], 'EX', seconds)
    end
end
redis.call('HSET', page, 's', since, 't', table.concat(tags), 'd', ARGV[2], 'r', ARGV[3])
redis.call('EXPIRE', page, seconds)
local rows = {}
for row, holder in pairs(found) do
    redis.call('EXPIRE', holder, seconds)
    rows[#rows + 1] = {redis.call('HGET', holder, 's'), row}
end
return rows
"""


class _Entry(msgspec.Struct, array_like=True):
    url: str
    digest: bytes
    sketch: Sketch | None


_ENTRY: Codec[_Entry] = Codec(_Entry)


async def find_and_add(
    prefix: str, domain: str, page: bytes, url: str, mark: Fingerprint, client: "Redis"
) -> str | None:
    """The earliest page of another domain that this one duplicates."""
    content, sketch, tags = mark.content, None, [tag("", b"x", mark.digest)]
    if content:
        sketch = sketch_of(content, _MOST_PIECES, _MOST_LINKS)
        anchors = [piece for piece in sorted(content.pieces.items) if piece][:_ANCHORS]  # 0 is the empty piece
        tags += [tag("", b"a", content.name + anchor.to_bytes(4)) for anchor in anchors]
    start = prefix.encode()
    keys = [start + b":p:" + page, *(start + b":k:" + each for each in tags)]
    row = _ENTRY.to_row(_Entry(url, mark.digest, sketch))
    command = "EVAL", _ENTER, len(keys), *keys, KEPT_SECONDS, domain, row, page
    found = await client.execute_command(*command)  # type: ignore[no-untyped-call]
    for _, row in sorted(found):
        earlier = _ENTRY.from_row(row)
        if earlier.digest == mark.digest:
            return earlier.url
        if content and earlier.sketch and alike(content, domain, earlier.sketch, own_numbers(url, earlier.url)):
            return earlier.url
    return None
