"""The trap rule for a chain of POSTs, which the other rules cannot see, since its URL stays the same.

Each POST of a rule carries `Task.repeats`, which grows while the pages before it show nothing new.
"""

import re
from zlib import crc32

from crawlstream.agents.policies.traps import text
from crawlstream.agents.policies.traps.state import TrapStats
from crawlstream.schemas.messages import Task

MAX_REPEATS = 1000
_EMPTY_PAGE_COST = 50  # so 20 such pages in a row end a chain
_VIEW_STATE = re.compile(rb'value="[^"]{1000,}+"')  # it could fill all of the body that is searched
_MAX_JSON_BYTES = 256 << 10


def cause(task: Task) -> str | None:
    if task.repeats < MAX_REPEATS or task.repeat:
        return None
    return "endless list: the POSTs that led to it showed nothing new; --no-traps turns this rule off"


def was_shown_before(stats: TrapStats, url: str, content: bytes, request_key: bytes, visit: int) -> bool:
    """Whether another POST to this URL gave this content in the same `visit`. If not, that is recorded of this one."""
    name = f"post {url} {content.hex()}"
    own = crc32(request_key) | 1
    first_visit, first = divmod(stats.count(name), 2**32)
    if first and first_visit == visit % 2**31:
        return first != own
    stats.reset(name)
    stats.add(name, visit % 2**31 * 2**32 + own)
    return False


def count_repeats(task: Task, body: bytes, data: bytes, links: list[str], *, is_html: bool) -> tuple[int, int]:
    """`repeats` and `last_checksum` for the POSTs of the task's page. `data` is its `Document.items_digest`."""
    if is_html:
        body = _VIEW_STATE.sub(b"", body)
        parts = [*text.phrases(body), *(link.encode() for link in links)]
    else:  # a string with no space may be a cursor
        strings = body[:_MAX_JSON_BYTES].lower().split(b'"')
        parts = [b" ".join(text.words(string)) for string in strings if b" " in string]
    checksum = crc32(b"\0".join([data, *parts]))
    if checksum != task.last_checksum:
        return 0, checksum
    # Only numbers differ from the page before. They may be the content, unless a list of the same data says otherwise.
    has_list = data.startswith(b"[")
    cost = _EMPTY_PAGE_COST if has_list or text.says_no_results(body) else 1
    return task.repeats + cost, checksum
