"""Parsed robots.txt files, shared by a worker's partitions, within a bound on memory."""

from collections import OrderedDict

from crawlstream.agents.parse.robots.rules import Rules, StrictestRules, parse_robots

_MOST_BYTES = 12 * 2**20  # of the files themselves
_ENTRY_BYTES = 100


def _parse(body: bytes, token: str) -> Rules:
    each = [parse_robots(body, name) for name in token.split(" ")]
    return each[0] if len(each) == 1 else StrictestRules(each)


class RulesCache:
    """A `token` may be several, with spaces between them."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[bytes, str], tuple[Rules, int]] = OrderedDict()
        self._size = 0

    def get(self, digest: bytes, token: str) -> Rules | None:
        entry = self._entries.get(key := (digest, token))
        if entry is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def parse(self, digest: bytes, token: str, body: bytes) -> Rules:
        rules = self.get(digest, token)
        if rules is None:
            rules, size = _parse(body, token), (len(body) + _ENTRY_BYTES) * (1 + token.count(" "))
            self._entries[digest, token] = rules, size
            self._size += size
            while self._size > _MOST_BYTES:
                self._size -= self._entries.popitem(last=False)[1][1]
        return rules
