"""`pause`, `resume`, `cancel`, `delete` and `update`. Each is one record on `jobs`, which every worker follows."""

from collections.abc import Callable, Mapping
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


class Change(NamedTuple):
    option: str
    before: Any
    after: Any


class Deletion(NamedTuple):
    specs: list[JobSpec]
    starts: dict[TopicAndPartition, int]  # where the changelog of `hosts` stood before it


def pause(session: Session, name: str) -> bool:
    """Like `resume` and `cancel`, it returns whether that changed anything."""
    return _order(session, name, "paused")


def resume(session: Session, name: str) -> bool:
    return _order(session, name, "running")


def cancel(session: Session, name: str) -> bool:
    return _order(session, name, "cancelled")


def delete(session: Session, name: str) -> Deletion:
    """With the earlier jobs of this name, whose place a crawl afresh has taken."""
    catalog, topic = session.catalog, session.cluster.names.changelogs[HOSTS]
    session.job(name)
    specs = [spec for spec in list(catalog.specs.values()) if spec.name == name and catalog.state_of(spec) != "deleted"]
    starts = session.cluster.end_offsets((topic, number) for number in range(session.partitions))
    for spec in sorted(specs, key=lambda spec: spec.generation):  # if it is cut off, the name is still there
        catalog.order(spec, "deleted")
    return Deletion(specs, starts)


def wait_until_freed(session: Session, deletion: Deletion, on_step: Callable[[], None] = lambda: None) -> None:
    """Until every partition has noted that the jobs' rows are gone."""
    left = {(place, CLEANED_KEY + spec.id) for place in deletion.starts for spec in deletion.specs}
    done = CLEANED.to_row("deleted")
    with Reader(session.cluster) as reader:
        reader.add(deletion.starts)
        while left:
            on_step()
            left -= {
                (topic_partition_of(record), record.key() or b"")
                for record in reader.poll(0.2)
                if record.value() == done
            }


def update(session: Session, name: str, options: Mapping[str, Any]) -> list[Change]:
    """`options` are as `check_options` gives them."""
    spec = session.job(name)
    if "revisit" in options and options["revisit"] is None:
        options = {"revisit_max": None, "revisit_only": None, **options}
    changes = [Change(key, old, new) for key, new in options.items() if (old := getattr(spec.options, key)) != new]
    for change in changes:
        if change.option in FIXED_OPTIONS:
            raise InputError(f"--{change.option.replace('_', '-')} cannot be updated. Start another job with it")
    definition.amend(session.catalog, spec, options, begun=True)
    return changes


def _order(session: Session, name: str, state: State) -> bool:
    spec = session.job(name)
    if session.catalog.state_of(spec) == state:
        return False
    definition.check_not_cancelled(session.catalog, spec)
    offset = read_totals(session.cluster, session.partitions, [spec])[0].offset if state == "cancelled" else 0
    session.catalog.order(spec, state, offset)
    return True
