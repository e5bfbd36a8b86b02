"""Where a redirect leads, and when it is no longer followed.

Each hop is a new task, so that it obeys robots.txt and the rate limits like any other request.
"""

import re
from hashlib import blake2b

from msgspec.structs import replace

from crawlstream.agents.policies.scope import NO_SCOPE, folder_of, in_scope, place_of, scope_of
from crawlstream.schemas.dedup import DedupRules
from crawlstream.schemas.http import Request
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import MOVED, Task
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.urls import origin_of, seed_url, target_of

MAX_REDIRECTS = 20
PERMANENT_REDIRECTS = (301, 308)
_KEEP_METHOD = (307, 308)
_INDEX_PAGE = re.compile(r"(?:index|default|home)\.\w+|", re.IGNORECASE)
_FILE_NAME = re.compile(r".+\.(?:[sx]?html?|php|aspx?|jsp)", re.IGNORECASE)


def next_hop(task: Task, status: int, location: str, cookie: str | None, dedup: DedupRules) -> Task:
    """The task for a redirect's target. `cookie` is what the redirected request sent.

    A hop is remembered by its dedup key and a hash of the exchange. A site that sets a cookie and redirects to the
    same URL is thus no loop, since the second exchange differs from the first.
    """
    exchange = blake2b(f"{task.url}\n{cookie}\n{location}".encode(), digest_size=8).digest()
    request = task.custom_request and _redirected(task.custom_request, status, location)
    shows_result = task.custom_request is not None and request is None
    return replace(
        task,
        url=location,
        custom_request=request,
        refetch=task.refetch or shows_result,  # a site may show the result of every POST at one URL
        parent=task.url,
        redirects=(*task.redirects, dedup.request_key(task.request) + exchange),
        attempts=0,
        last_visit=None,
        revisit=False,
        bounce_cookies=None,
    )


def too_many_redirects(hop: Task) -> str | None:
    """Why the hop is not followed, if it is not."""
    if hop.redirects[-1] in hop.redirects[:-1]:
        return "the redirects go round in a loop"
    if len(hop.redirects) > MAX_REDIRECTS:
        return f"more than {MAX_REDIRECTS} redirects"
    return None


def leads_back(hop: Task, dedup: DedupRules) -> bool:
    """Whether the hop returns to an earlier URL of its chain, which has been seen but has not given its content."""
    key = dedup.request_key(hop.request)
    return any(earlier.startswith(key) for earlier in hop.redirects)


def scope_after_seed_redirect(hop: Task, options: JobOptions, partitioner: Partitioner) -> str:
    """A seed's redirect is always followed. It moves the scope within the seed's domain, and ends it elsewhere."""
    seed_domain = partitioner.domain_of(origin_of(seed_url(hop.seed)))
    if options.scope == "any" or partitioner.domain_of(origin_of(hop.url)) == seed_domain:
        return scope_of(options, hop.url, partitioner)
    return NO_SCOPE


def scope_after_move(hop: Task, options: JobOptions, partitioner: Partitioner, *, permanent: bool) -> str:
    """As `scope_after_seed_redirect`, but a permanent redirect takes the scope to another domain too."""
    scope = scope_after_seed_redirect(hop, options, partitioner)
    if scope != NO_SCOPE or hop.scope == NO_SCOPE:
        return scope
    domain_of = partitioner.domain_of
    stays_in_domain = domain_of(origin_of(hop.url)) == domain_of(origin_of(hop.parent or hop.url))
    if not stays_in_domain:
        return MOVED + _scope_abroad(hop, options, partitioner) if permanent else NO_SCOPE
    if "/" not in hop.scope:  # it has moved to the root of this site
        return MOVED + scope_of(options, hop.url, partitioner)
    is_inside = in_scope(options, hop.scope, hop.url, partitioner, any_www=True)
    if not permanent or (is_inside and options.scope != "prefix"):
        return hop.scope
    return MOVED + _scope_abroad(hop, options, partitioner)


def _scope_abroad(hop: Task, options: JobOptions, partitioner: Partitioner) -> str:
    """It keeps to the target's path unless that is the root, or a lapsed domain could lead into all of a large site."""
    place = place_of(hop.url)
    folder = folder_of(hop.url)
    name = place.removeprefix(folder)
    is_at_root = folder.count("/") == 1
    if _INDEX_PAGE.fullmatch(name):
        return scope_of(options, hop.url, partitioner) if is_at_root else folder
    # A site that has moved page by page keeps its paths, and a seed there means what it meant before.
    keeps_path = target_of(hop.url) == target_of(seed_url(hop.seed))
    if keeps_path and options.scope == "prefix":
        return folder
    return folder if (keeps_path or _FILE_NAME.fullmatch(name)) and not is_at_root else place


def _redirected(request: Request, status: int, location: str) -> Request | None:
    """None for a plain GET. A request's own headers and body go to no other site, and never from https to http."""
    before, after = (origin_of(url).replace("://www.", "://") for url in (request.url, location))
    if status in _KEEP_METHOD and after in (before, before.replace("http:", "https:")):
        return replace(request, url=location)
    return None
