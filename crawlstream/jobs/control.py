"""The operations `pause`, `resume`, `cancel`, `delete` and `update`.

Each writes a record to the `jobs` topic, which every worker follows. None waits for the workers to act on it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from crawlstream.jobs import definition
from crawlstream.jobs.session import Session
from crawlstream.jobs.watch import read_totals
from crawlstream.schemas.control import CLEANED, CLEANED_KEY, State
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.options import FIXED_OPTIONS
from crawlstream.streams.cluster import TopicAndPartition
from crawlstream.streams.names import HOSTS
from crawlstream.streams.reader import Reader, topic_partition_of

_NAMED_ENTRIES = ("extract", "headers", "cookies", "rules", "domains")


class Change(NamedTuple):
    """One option that `update` changed, with its old and its new value."""

    option: str
    before: Any
    after: Any

    @property
    def dropped(self) -> tuple[str, ...]:
        """The names of the fields, headers, cookies, rules or domains that the old value had, and the new one lacks."""
        if self.option not in _NAMED_ENTRIES:
            return ()
        fold = str.lower if self.option == "headers" else str
        kept = {fold(name) for name in _entry_names(self.after)}
        return tuple(name for name in _entry_names(self.before) if fold(name) not in kept)

    def __repr__(self) -> str:
        dropped = f", dropped={self.dropped!r}" if self.dropped else ""
        return f"Change(option={self.option!r}, before={self.before!r}, after={self.after!r}{dropped})"


class Deletion(NamedTuple):
    """The jobs that `delete` has marked as deleted. Pass it to `wait_until_freed`."""

    specs: list[JobSpec]
    starts: dict[TopicAndPartition, int]  # the end offsets of the `hosts` changelog before the deletion


def pause(session: Session, name: str) -> bool:
    """Pauses a job. Like `resume` and `cancel`, it returns False if the job was in that state already."""
    return _set_state(session, name, "paused")


def resume(session: Session, name: str, *, login_again: bool = False) -> bool:
    """With `login_again`, a password that was refused may be sent once more."""
    spec = session.job(name)
    if login_again and session.catalog.state_of(spec) in ("paused", "running"):
        was_paused = session.catalog.state_of(spec) == "paused"
        session.catalog.set_state(spec, "running", login_again=True)
        return was_paused
    return _set_state(session, name, "running")


def cancel(session: Session, name: str) -> bool:
    return _set_state(session, name, "cancelled")


def delete(session: Session, name: str) -> Deletion:
    """Deletes a job, and the earlier generations of the same name that it has replaced."""
    session.job(name)  # raises if there is no such job
    catalog = session.catalog
    specs = [spec for spec in list(catalog.specs.values()) if spec.name == name and catalog.state_of(spec) != "deleted"]
    changelog = session.cluster.names.changelogs[HOSTS]
    starts = session.cluster.end_offsets((changelog, partition) for partition in range(session.partitions))
    # The newest goes last, so that an interrupted `delete` still finds the name when it is run again.
    for spec in sorted(specs, key=lambda spec: spec.generation):
        catalog.set_state(spec, "deleted")
    return Deletion(specs, starts)


def wait_until_freed(session: Session, deletion: Deletion, on_step: Callable[[], None] = lambda: None) -> None:
    """Blocks until every partition has recorded in its changelog that the deleted jobs' rows are gone."""
    awaited = {(tp, CLEANED_KEY + spec.id) for tp in deletion.starts for spec in deletion.specs}
    cleaned = CLEANED.to_row("deleted")
    with Reader(session.cluster) as reader:
        reader.add(deletion.starts)
        while awaited:
            on_step()
            for record in reader.poll(0.2):
                if record.value() == cleaned:
                    awaited.discard((topic_partition_of(record), record.key() or b""))


def update(session: Session, name: str, options: Mapping[str, Any]) -> list[Change]:
    """Changes a job's options, given as `check_options` returns them. Returns those whose value changed."""
    spec = session.job(name)
    if "revisit" in options and options["revisit"] is None:
        options = {"revisit_max": None, "revisit_only": None, **options}
    requested = (Change(key, getattr(spec.options, key), value) for key, value in options.items())
    changes = [change for change in requested if change.before != change.after]
    for change in changes:
        if change.option in FIXED_OPTIONS:
            raise InputError(f"--{change.option.replace('_', '-')} cannot be updated. Start another job with it")
    definition.amend(session.catalog, spec, options, begun=True)
    return changes


def _entry_names(entries: Sequence[Any]) -> list[str]:
    """A header or cookie is a pair. A rule with no name goes by its number."""
    names = (entry[0] if isinstance(entry, tuple) else entry.name for entry in entries)
    return [name or str(number) for number, name in enumerate(names, 1)]


def _set_state(session: Session, name: str, state: State) -> bool:
    spec = session.job(name)
    if session.catalog.state_of(spec) == state:
        return False
    definition.check_not_cancelled(session.catalog, spec)
    offset = 0
    if state == "cancelled":
        [totals] = read_totals(session.cluster, session.partitions, [spec])
        offset = totals.offset
    session.catalog.set_state(spec, state, offset)
    return True
