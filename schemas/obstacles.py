"""The kinds of obstacle, and a count of them by host that stays small however many hosts there are."""

from collections.abc import Mapping

import msgspec

CHALLENGE = "challenge"
LOGIN = "login"
SOFT_404 = "soft_404"
NEEDS_JS = "needs_js"
OBSTACLES = (CHALLENGE, LOGIN, SOFT_404, NEEDS_JS)

MAX_HOSTS = 50


class HostObstacles(msgspec.Struct, omit_defaults=True):
    """One host's pages with an obstacle, since it entered a count."""

    kinds: dict[str, int] = {}
    weight: int = 0  # those pages, plus the most that it can have had before


def count_for_host(hosts: dict[str, HostObstacles], host: str, kind: str, pages: int) -> None:
    """Adds to a count of at most MAX_HOSTS hosts, by the Space-Saving algorithm.

    A new host takes the place and the weight of the lightest. So a host with more than one in MAX_HOSTS of all the
    pages is always there, and `kinds` is never too high.
    """
    if host not in hosts:
        weight = 0
        if len(hosts) >= MAX_HOSTS:
            lightest = min(hosts, key=lambda name: hosts[name].weight)
            weight = hosts.pop(lightest).weight
        hosts[host] = HostObstacles(weight=weight)
    entry = hosts[host]
    entry.kinds[kind] = entry.kinds.get(kind, 0) + pages
    entry.weight += pages


def worst_hosts(hosts: Mapping[str, HostObstacles], limit: int) -> dict[str, dict[str, int]]:
    """The pages by kind of the hosts that have most, in that order. Another thread may be counting meanwhile."""
    counts = {host: dict(entry.kinds) for host, entry in dict(hosts).items()}
    ranked = sorted(counts, key=lambda host: (-sum(counts[host].values()), host))
    return {host: counts[host] for host in ranked[:limit]}
