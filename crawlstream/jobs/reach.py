"""Says why a crawl was far smaller than its links suggest, and where it went beyond the letter of --scope."""

from collections.abc import Iterator
from typing import NamedTuple

from crawlstream.schemas import reach
from crawlstream.schemas.jobs import Totals
from crawlstream.schemas.obstacles import CHALLENGE, LOGIN, NEEDS_JS, SOFT_404
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.units import counted

_LINKS_PER_PAGE = 2  # a crawl is small if it left out this many links for each page that it has
_LINKS_PER_SEED = 0.5  # or this many, if it got no further than its seeds
_LEAST_SHARE = 0.2  # of those links, for a cause to be named
_LEFT_SCOPE = "left_scope"

OBSTACLE_ADVICE = {
    CHALLENGE: "The site turns crawlers away, and crawlstream does not get around that. Ask its owner for access",
    LOGIN: "If you have an account, give the job its cookies or credentials, or a [login]",
    SOFT_404: "The site says that there is no such page, but with a 2xx status. Leave such records out",
    NEEDS_JS: "Such a page is empty until its scripts have run. --render auto runs them",
}
_OBSTACLE_OPTIONS = {LOGIN: "--cookies", NEEDS_JS: "--render"}


class Remark(NamedTuple):
    """One cause of a small crawl, or one thing that was inferred. `status --json` prints these fields."""

    kind: str
    number: int
    option: str | None  # the one that changes it, if one does
    message: str


class _Wording(NamedTuple):
    """How a count is put. The text may have {count}, {example} and {wider}, which is the next wider --scope."""

    noun: str
    option: str | None
    text: str


_LEFT_OUT = {
    reach.NOFOLLOW: _Wording(
        "link",
        "--ignore-nofollow",
        "The site says nofollow for {count}{example}. If it is yours, --ignore-nofollow follows them.",
    ),
    reach.SCOPE: _Wording(
        "link", "--scope", "The scope leaves out {count} on the same domain{example}. {wider} follows them."
    ),
    reach.OTHER_SITES: _Wording(
        "link", "--scope", "The scope leaves out {count} to other sites{example}. --scope any follows them."
    ),
    reach.INCLUDE: _Wording("link", "--include", "No --include matches {count}{example}."),
    reach.EXCLUDE: _Wording("link", "--exclude", "--exclude leaves out {count}{example}."),
    reach.MAX_DEPTH: _Wording("link", "--max-depth", "--max-depth leaves out {count}{example}."),
    "robots_disallowed": _Wording(
        "URL",
        None,
        "robots.txt forbids {count}. No option overrides it, but the site's owner can allow your --user-agent there.",
    ),
    "action_link": _Wording(
        "link",
        "--follow-actions",
        "{count} may change something. With a read-only account, --follow-actions fetches such links.",
    ),
}
_OF_SEEDS = {
    reach.SCRIPTS: _Wording(
        "seed", "--render", "{count} had scripts but no link{example}. If scripts make the links, give --render always."
    ),
    _LEFT_SCOPE: _Wording(
        "seed",
        None,
        "{count} redirected to another domain, where only that one page was fetched. "
        "To crawl it, give its URL as the seed.",
    ),
}
_INFERRED = {
    reach.SEED_MOVED: _Wording("seed", None, "{count} had moved to another domain, so the scope moved too{example}."),
    reach.SEED_IS_FOLDER: _Wording("seed", None, "{count} linked to pages below, and so counted as a folder{example}."),
    reach.WWW: _Wording("link", "--exclude", "A host with and without www. counted as one, for {count}{example}."),
    reach.ENTRIES_ELSEWHERE: _Wording(
        "URL", "--include", "Feeds or sitemaps among the seeds led to {count} outside their scope{example}."
    ),
    reach.SITEMAP_FOUND: _Wording(
        "sitemap",
        "--no-sitemaps",
        "Read {count} that robots.txt does not name{example}. --no-sitemaps leaves sitemaps out.",
    ),
    reach.COOKIE_BOUNCE: _Wording("redirect", None, "{count} came back from a URL that sets a cookie{example}."),
}


def why_small(options: JobOptions, totals: Totals) -> list[Remark]:
    """The causes, the greatest first. A crawl that is under way, or has spent its budget, is not judged by its size."""
    remarks = [_remark(_OF_SEEDS, _LEFT_SCOPE, totals.left_scope, totals)] if totals.left_scope else []
    if not totals.is_complete or totals.spent or "cancelled" in totals.reasons:
        return remarks
    redirects = sum(count for status, count in totals.statuses.items() if 300 <= status < 400 and status != 304)
    pages = totals.pages - redirects + totals.dropped
    only_seeds = not totals.reach.get(reach.LINKED_PAGES)
    remarks += [*_left_out(options, totals, pages, only_seeds=only_seeds), *_obstacles(totals, pages)]
    if only_seeds and totals.reach.get(reach.SCRIPTS):
        remarks.append(_remark(_OF_SEEDS, reach.SCRIPTS, totals.reach[reach.SCRIPTS], totals))
    return sorted(remarks, key=lambda remark: -remark.number)


def inferred(totals: Totals) -> list[Remark]:
    return [_remark(_INFERRED, kind, totals.reach[kind], totals) for kind in _INFERRED if kind in totals.reach]


def _left_out(options: JobOptions, totals: Totals, pages: int, *, only_seeds: bool) -> Iterator[Remark]:
    if options.max_depth == 0:
        return
    found = totals.reach | totals.reasons
    counts = {kind: found[kind] for kind in _LEFT_OUT if found.get(kind)}
    # Nearly every site links to others. That explains a small crawl only if nothing else does.
    if not only_seeds or len(counts) > 1 or "over_budget" in totals.reasons:
        counts.pop(reach.OTHER_SITES, None)
    total = sum(counts.values())
    if total < pages * (_LINKS_PER_SEED if only_seeds else _LINKS_PER_PAGE):
        return
    wider = "--scope host or domain" if options.scope == "prefix" else "--scope domain"
    if reach.SEED_MOVED in totals.reach:
        wider = "A seed at the root of that site, with --scope domain,"
    for kind, count in counts.items():
        if count >= _LEAST_SHARE * total:
            yield _remark(_LEFT_OUT, kind, count, totals, wider)


def _obstacles(totals: Totals, pages: int) -> Iterator[Remark]:
    if 2 * sum(totals.obstacles.values()) < pages:
        return
    for kind, count in totals.obstacles.items():
        if kind in OBSTACLE_ADVICE:
            message = f"{counted(count, 'page')} had the obstacle {kind}. {OBSTACLE_ADVICE[kind]}."
            yield Remark(kind, count, _OBSTACLE_OPTIONS.get(kind), message)


def _remark(wordings: dict[str, _Wording], kind: str, count: int, totals: Totals, wider: str = "") -> Remark:
    noun, option, text = wordings[kind]
    example = ""
    if kind in totals.reach_examples:
        lead = "such as " if count > 1 else ""
        example = f" ({lead}{totals.reach_examples[kind]})"
    return Remark(kind, count, option, text.format(count=counted(count, noun), example=example, wider=wider))
