"""What `--render auto` has learnt about whether rendering helps on each host."""

from collections import OrderedDict
from dataclasses import dataclass

from crawlstream.agents.fetch.browser.app_shell import PageKind

MAX_HOSTS = 10_000
MAX_MISSES = 5
RETRY_EVERY = 20  # after MAX_MISSES, one page in so many is still rendered

HostKey = tuple[bytes, str]  # with the job, whose credentials and blocks decide what scripts can load


@dataclass(slots=True)
class _Record:
    """The results of rendering on one host."""

    helped: bool = False  # rendering has added content to a page
    misses: int = 0  # renderings in a row that added nothing
    skipped: int = 0  # pages left unrendered because of the misses


class RenderHistory:
    """The Renderer's record of results, for the `max_hosts` hosts that were used most recently."""

    def __init__(self, max_hosts: int = MAX_HOSTS) -> None:
        self._max_hosts = max_hosts
        self._records: OrderedDict[HostKey, _Record] = OrderedDict()

    def helped(self, host: HostKey) -> bool:
        return host in self._records and self._records[host].helped

    def should_render(self, host: HostKey, kind: PageKind) -> bool:
        """Whether to render a page of this kind on this host."""
        if kind is PageKind.FULL:
            return False
        record = self._records.get(host)
        if record is None:
            return kind is PageKind.SHELL
        self._records.move_to_end(host)
        if kind is PageKind.BORDERLINE and not record.helped:
            return False
        # Where scripts have filled one shell, a run of pages that are truly empty says nothing of the next.
        if record.misses < MAX_MISSES or (record.helped and kind is PageKind.SHELL):
            return True
        record.skipped += 1
        return record.skipped % RETRY_EVERY == 0

    def record_result(self, host: HostKey, helped: bool) -> None:
        record = self._records.setdefault(host, _Record())
        if helped:
            record.helped = True
            record.misses = 0
        else:
            record.misses += 1
        if len(self._records) > self._max_hosts:
            self._records.popitem(last=False)
