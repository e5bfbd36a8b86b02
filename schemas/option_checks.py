"""Checks of a job's options as a whole: that they go together, and that stored ones are such as we write."""

from collections.abc import Iterable

from crawlstream.schemas import stored_values
from crawlstream.schemas.access import RENDERING
from crawlstream.schemas.domain_options import DomainOptions
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import OPTIONS, JobOptions
from crawlstream.schemas.proxies import Proxy

_FOR_RENDERING = {"render_wait": "none", "render_click": "none", "render_scroll": "--no-render-scroll"}


def check_stored(options: JobOptions) -> None:
    """Raises InputError, naming the option, if a decoded job holds a value that none of our commands could write.

    Decoding checks only types, and anyone who can reach Kafka can write to the jobs topic.
    """
    for key, option in OPTIONS.items():
        stored_values.check_value(key, option, getattr(options, key))
    check_together(options)


def check_together(options: JobOptions) -> JobOptions:
    """Refuses options that are each valid, but would not do what they say beside the others."""
    if options.revisit_max and options.revisit and options.revisit_max < options.revisit:
        raise InputError("--revisit-max must be at least --revisit")
    if (options.revisit_only or options.revisit_max) and not options.revisit:
        raise InputError(f"--revisit-{'only' if options.revisit_only else 'max'} needs --revisit")
    if options.track_only and not (options.extract or options.rules):
        raise InputError("--track-only fields needs fields. Give --extract, or rules in a job file")
    if options.duplicates == "off" and not options.follow_duplicates:
        raise InputError("--no-follow-duplicates cannot work with --duplicates off")
    _check_access(options, options, options.proxies, whose="")
    for table in options.domains:
        _check_access(options, table, _proxies_for(options, table.name), whose=f" of {table.name}")
    return options


def _check_access(job: JobOptions, own: JobOptions | DomainOptions, proxies: Iterable[Proxy], whose: str) -> None:
    """Checks how sites are asked under `own`, which is the job itself or one of its domain tables."""
    by_header = any(name.lower() == "authorization" for name, _ in own.headers or ())
    logins = [login for login in (own.basic_auth, own.bearer_auth, by_header) if login]
    if len(logins) > 1:
        raise InputError(f"Give only one of basic_auth, bearer_auth and an Authorization header{whose}")
    render_modes = {job.render, *(table.render for table in job.domains)}
    if render_modes.isdisjoint(RENDERING):
        for name, off in _FOR_RENDERING.items():
            if getattr(own, name):
                raise InputError(f"{name}{whose} needs --render auto or always. `{off}` takes it away")
    regions = sorted({proxy.region for proxy in proxies if proxy.region})
    if own.proxy_region and own.proxy_region not in regions:
        known = f"The regions are {', '.join(regions)}" if regions else "Label proxies as in eu=http://host:3128"
        raise InputError(f"proxy_region{whose} is {own.proxy_region}, but no proxy has that region. {known}")


def _proxies_for(options: JobOptions, host: str) -> tuple[Proxy, ...]:
    """Those of the closest table that names any, the host's own or a parent's, and else the job's."""
    for table in sorted(options.domains, key=lambda table: len(table.name), reverse=True):
        if table.proxies is not None and f".{host}".endswith(f".{table.name}"):
            return table.proxies
    return options.proxies
