"""What `options.py` says about an unknown option, and about options that do not go together."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from crawlstream.schemas.access import RENDERING
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.overrides import DomainOptions
from crawlstream.schemas.proxies import Proxy

if TYPE_CHECKING:
    from crawlstream.schemas.options import JobOptions

# What other crawlers call things, and what is not a job's to set.
_HINTS = {
    "auth login http_user http_pass username password": "use basic_auth or bearer_auth, with secret:NAME",
    "download_delay": "use delay",
    "depth_limit": "use max_depth",
    "allowed_domains": "use scope, or include",
    "start_urls seeds urls": "give seeds on the command line, or with --seeds FILE",
    "plugins secrets allow_networks allow_proxies render_tabs": "it is a worker's setting, given as a flag or variable",
}


def hint_for(unknown: str, keys: Iterable[str]) -> str:
    """The end of the message about an unknown key. It is empty if there is no advice to give."""
    for names, hint in _HINTS.items():
        if unknown in names.split():
            return f"; {hint}"
    close = difflib.get_close_matches(unknown, keys, 1)
    return f"; did you mean {close[0]}?" if close else ""


def check_combinations(options: "JobOptions") -> None:
    if options.revisit_max and options.revisit and options.revisit_max < options.revisit:
        raise InputError("--revisit-max must be at least --revisit")
    if (options.revisit_only or options.revisit_max) and not options.revisit:
        raise InputError(f"--revisit-{'only' if options.revisit_only else 'max'} needs --revisit")
    if options.duplicates == "off" and not options.follow_duplicates:
        raise InputError("--no-follow-duplicates cannot work with --duplicates off")
    _check_access(options, options, options.proxies, whose="")
    for table in options.domains:
        _check_access(options, table, _proxies_for(options, table.name), whose=f" of {table.name}")


def _check_access(job: "JobOptions", own: "JobOptions | DomainOptions", proxies: Iterable[Proxy], whose: str) -> None:
    """Checks how sites are asked under `own`, which is the job itself or one of its domain tables."""
    by_header = any(name.lower() == "authorization" for name, _ in own.headers or ())
    logins = [login for login in (own.basic_auth, own.bearer_auth, by_header) if login]
    if len(logins) > 1:
        raise InputError(f"Give only one of basic_auth, bearer_auth and an Authorization header{whose}")
    render_modes = {job.render, *(table.render for table in job.domains)}
    if own.render_wait and render_modes.isdisjoint(RENDERING):
        raise InputError(f"render_wait{whose} needs --render auto or always. `none` takes it away")
    regions = sorted({proxy.region for proxy in proxies if proxy.region})
    if own.proxy_region and own.proxy_region not in regions:
        known = f"The regions are {', '.join(regions)}" if regions else "Label proxies as in eu=http://host:3128"
        raise InputError(f"proxy_region{whose} is {own.proxy_region}, but no proxy has that region. {known}")


def _proxies_for(options: "JobOptions", host: str) -> tuple[Proxy, ...]:
    """Those of the closest table that names any, the host's own or a parent's, and else the job's."""
    for table in sorted(options.domains, key=lambda table: len(table.name), reverse=True):
        if table.proxies is not None and f".{host}".endswith(f".{table.name}"):
            return table.proxies
    return options.proxies
