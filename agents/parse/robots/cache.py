"""Parsed robots.txt files, shared by a worker's partitions, within a bound on memory."""

from collections import OrderedDict

from crawlstream.agents.parse.robots.rules import Rules, StrictestRules, parse_robots

_MAX_BYTES = 12 * 2**20  # of the files themselves
_ENTRY_BYTES = 100


def _parse(body: bytes, token: str) -> Rules:
    each = [parse_robots(body, name) for name in token.split(" ")]
    return each[0] if len(each) == 1 else StrictestRules(each)


class RulesCache:
    """A least-recently-used cache of `Rules`, by the digest of the file and the robot's product token.

    A `token` may be several tokens with spaces between them, and then the strictest of their rules holds.
    """

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[bytes, str], tuple[Rules, int]] = OrderedDict()
        self._size = 0

    def get(self, digest: bytes, token: str) -> Rules | None:
        key = digest, token
        entry = self._entries.get(key)
        if entry is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def parse(self, digest: bytes, token: str, body: bytes) -> Rules:
        rules = self.get(digest, token)
        if rules is None:
            rules = _parse(body, token)
            size = (len(body) + _ENTRY_BYTES) * len(token.split(" "))
            self._entries[digest, token] = rules, size
            self._size += size
            while self._size > _MAX_BYTES:
                _, (_, evicted_size) = self._entries.popitem(last=False)
                self._size -= evicted_size
        return rules
