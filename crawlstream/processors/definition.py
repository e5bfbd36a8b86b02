"""The `@processor` decorator, and the checks of what it is given."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.records import Change, Document, Event, Links, Page, Unfetched
from crawlstream.schemas.units import parse_seconds

Duration = float | str | timedelta
Function = Callable[[Any, Any], Any]

# The crawl's outputs, by their names without the prefix.
RECORD_TYPES: dict[str, type] = {
    "pages": Page,
    "links": Links,
    "unfetched": Unfetched,
    "events": Event,
    "changes": Change,
    "documents": Document,
}
_CRAWLS_OTHER_TOPICS = ("seeds", "urls", "progress", "status", "jobs", "manifest")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")
_LONGEST_DURATION = 100 * 365 * 86400


@dataclass(frozen=True)
class Processor:
    """A function with what `@processor` was told of it. Calling it calls the function."""

    name: str
    function: Function
    reads: str
    writes: tuple[str, ...]
    ttl: float | None
    timeout: float

    def __call__(self, record: Any, context: Any) -> Any:
        return self.function(record, context)


def processor(
    name: str, *, reads: str, writes: Iterable[str] = (), ttl: Duration | None = None, timeout: Duration = 30
) -> Callable[[Function], Processor]:
    """Makes a processor of `function(record, context)`, which may be async. `crawlstream process` runs it.

    `name` identifies its state and its offsets. `reads` and `writes` are topics, without the prefix. A key of its state
    expires `ttl` after it was last written. A call that takes longer than `timeout` fails. Both are seconds, or such
    as "10m" and "7d".
    """
    if callable(name):
        raise InputError('A processor needs a name and a topic, as in @processor("my-name", reads="pages")')
    check_name("A processor's name", name)
    check_input(reads)
    outputs = (writes,) if isinstance(writes, str) else tuple(dict.fromkeys(writes))
    for topic in outputs:
        check_output(topic)
    try:
        ttl_seconds = None if ttl is None else seconds_of("ttl", ttl)
        timeout_seconds = seconds_of("timeout", timeout)
    except ValueError as error:
        raise InputError(str(error)) from None

    def decorate(function: Function) -> Processor:
        _check_function(name, function)
        return Processor(name, function, reads, outputs, ttl_seconds, timeout_seconds)

    return decorate


def seconds_of(what: str, duration: Duration) -> float:
    """Raises ValueError, whose message starts with `what`."""
    try:
        seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
        if isinstance(seconds, str):
            seconds = parse_seconds(seconds)
        if 0.001 <= seconds <= _LONGEST_DURATION:
            return seconds
    except (ValueError, TypeError):
        pass
    raise ValueError(f'{what} must be a positive number of seconds, or such as "10m" or "7d", not {duration!r}')


def check_name(what: str, name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"{what} must be up to 60 letters, digits, dashes and underscores, not {name!r}")


def check_input(topic: object) -> None:
    if not isinstance(topic, str):
        raise InputError(f'`reads` must be the name of one topic, such as "pages", not {topic!r}')
    check_name("The topic to read, without the prefix,", topic.removesuffix(".failed"))
    if _is_not_an_output(topic):
        outputs = ", ".join(RECORD_TYPES)
        raise InputError(f"The topic {topic} is not an output. Read {outputs}, or what a processor writes")


def check_output(topic: str) -> None:
    check_name("A topic to write, without the prefix,", topic)
    if topic in RECORD_TYPES or _is_not_an_output(topic):
        advice = "Use context.submit" if topic == "seeds" else "Choose another name"
        raise InputError(f"The topic {topic} is the crawl's own, and cannot be written to. {advice}")


def _is_not_an_output(topic: str) -> bool:
    return topic in _CRAWLS_OTHER_TOPICS or topic.endswith("-changelog")


def _check_function(name: str, function: Function) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InputError(f"The processor {name} cannot yield. Use context.emit")
    try:
        inspect.signature(function).bind("record", "context")
    except TypeError:
        raise InputError(f"The processor {name} must be a function of two arguments: (record, context)") from None
