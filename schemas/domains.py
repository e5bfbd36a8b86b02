"""Finds a host's registrable domain, which is the unit of rate limiting, and the partition that it belongs to."""

import struct
from functools import lru_cache
from importlib.resources import files

from can_ada import idna_encode

_CACHED_NAMES = 65_536
_LONGEST_CACHED = 253  # as in DNS; longer names would let a page fill the memory


def _rules(suffix_list: str) -> list[str]:
    words = (line.split()[0] for line in suffix_list.split("\n") if line.strip())
    return [word.lower() if word.isascii() else _punycode(word) for word in words if not word.startswith("//")]


def _punycode(rule: str) -> str:
    name = rule.lstrip("!*.")
    return rule.removesuffix(name) + idna_encode(name).decode()


def bundled_suffix_list() -> str:
    """The installed Public Suffix List with its private section: one rule a line, in punycode."""
    text = files("publicsuffixlist").joinpath("public_suffix_list.dat").read_text(encoding="utf-8")
    return "\n".join(_rules(text)) + "\n"


class Domains:
    """Registrable domains by one version of the Public Suffix List."""

    def __init__(self, suffix_list: str) -> None:
        self._rules = frozenset(_rules(suffix_list))
        self._most_labels = 1 + max((rule.count(".") for rule in self._rules), default=0)
        self._cache: dict[str, str] = {}

    def of(self, hostname: str) -> str:
        """The domain of a canonical hostname. An IP address, a single label or a public suffix is its own."""
        domain = self._cache.get(hostname)
        if domain is None:
            domain = self._find(hostname.rstrip(".") or hostname)
            if len(hostname) <= _LONGEST_CACHED:
                if len(self._cache) >= _CACHED_NAMES:
                    self._cache.clear()
                self._cache[hostname] = domain
        return domain

    def _find(self, name: str) -> str:
        labels = name.rsplit(".", self._most_labels + 1)
        if len(labels) == 1 or labels[-1].isdigit():  # a canonical IPv6 address has no dot
            return name
        rules = self._rules
        suffix = labels[-1]
        suffix_labels = 1
        for count in range(2, len(labels) + 1):
            parent = suffix
            suffix = f"{labels[-count]}.{parent}"
            if "!" + suffix in rules and labels[-count]:
                return suffix
            if (suffix in rules and suffix[0] != "!") or "*." + parent in rules:
                suffix_labels = count
        return ".".join(labels[-suffix_labels - 1 :])


def partition_of(key: str, partitions: int) -> int:
    """The partition that Kafka's Java client gives this key."""
    return (_cached_murmur2(key) if len(key) <= _LONGEST_CACHED else _murmur2(key)) % partitions


def _murmur2(key: str) -> int:
    """Kafka's hash, with the sign bit cleared. aiokafka has one too, but importing it slows every command's start."""
    data = key.encode(errors="replace")
    words, spare = divmod(len(data), 4)
    factor = 0x5BD1E995
    mask = 0xFFFFFFFF
    state: int = 0x9747B28C ^ len(data)
    for word in struct.unpack_from(f"<{words}I", data):
        word = word * factor & mask
        state = (state * factor ^ (word ^ word >> 24) * factor) & mask
    if spare:
        state = (state ^ int.from_bytes(data[-spare:], "little")) * factor & mask
    state = (state ^ state >> 13) * factor & mask
    return (state ^ state >> 15) & 0x7FFFFFFF


_cached_murmur2 = lru_cache(maxsize=_CACHED_NAMES)(_murmur2)
