"""Learns which URL shapes (see shapes.py) give only pages that are `noindex`, duplicates or canonical elsewhere.

Each such page is evidence against its shape. With enough of it, the shape's URLs are cut, except for a sample. One real
page of the shape, or one that leads to a new page, *clears* the shape for good, and what was cut is then fetched after
all. This needs no budget or streak, so it is not a `Rule`.
"""

from dataclasses import dataclass
from zlib import crc32

from crawlstream.agents.policies.traps import text
from crawlstream.agents.policies.traps.shapes import Shape, shape_of
from crawlstream.agents.policies.traps.state import ShapeRecord, TrapStats
from crawlstream.agents.policies.traps.urls import origin
from crawlstream.schemas.messages import Task

NAME = "pages without content"

_EVIDENCE_NEEDED = 210
# What one page weighs. Of the views of one subject, only the first counts.
_STRONG_VIEW = 42  # so 5 are enough
_WEAK_VIEW = 7  # 30
_STRONG_OTHER = 14  # 15
_WEAK_OTHER = 1  # 210
_MANY_PARAMETERS = 3
_FEW_LINKS = 3
_SAMPLE_ONE_IN = 16
_MAX_LINKS = 2000
_MAX_SHOWN_CHARS = 120

_NOINDEX = "noindex"
_DUPLICATE = "duplicates"
_CANONICAL = "canonical elsewhere"


@dataclass(slots=True)
class Fetched:
    """What a request gave, as this rule sees it."""

    status: int
    is_html: bool
    body: bytes
    links: list[str]  # those that are followed, or a redirect's target
    noindex: bool
    canonical: str | None  # only if it is another page than this one
    original: str | None  # the earlier page that it duplicates
    has_data: bool  # an extraction rule found URLs on it


def cause(stats: TrapStats, task: Task) -> str | None:
    """Why a link is cut for its shape, or None. It only reads `stats`."""
    shape = shape_of_task(task)
    if shape is None:
        return None
    record = stats.shape(shape.name)
    if not record or record.is_cleared or record.is_held or record.evidence < _EVIDENCE_NEEDED:
        return None
    is_sample = crc32(task.url.removeprefix(shape.origin).encode()) % _SAMPLE_ONE_IN == 0
    if is_sample or _spares_its_links(stats, task.parent):
        return None
    kinds = " or ".join(record.kinds)
    shown = shape.pattern[:_MAX_SHOWN_CHARS]
    return f"{NAME}: all {record.pages:,} pages like {shown} were {kinds}"


def shape_of_task(task: Task) -> Shape | None:
    """Seeds, the targets of redirects and requests other than a GET have none."""
    if not task.parent or not task.depth or task.redirects or task.custom_request:
        return None
    return shape_of(task.url, task.parent)


def is_cleared(stats: TrapStats, shape: Shape | None) -> bool:
    record = stats.shape(shape.name) if shape else None
    return record is not None and record.is_cleared


def learn(stats: TrapStats, task: Task, page: Fetched) -> Shape | None:
    """Weighs a page, before its links are admitted. Returns its shape if the page has cleared that."""
    if page.status >= 400:
        return None
    _note_if_spared(stats, task, page)
    if page.is_html and "?" not in task.url:
        _note_content_for_views(stats, task.url, page)
    shape = shape_of_task(task)
    if shape is None:
        return None
    record = stats.shape(shape.name) or ShapeRecord()
    if record.is_cleared:
        return None
    if page.status == 304:
        record.is_held = True
    elif page.status >= 300:
        record.is_cleared = not all(map(stats.is_seen, page.links))
    else:
        _weigh(stats, task, page, shape, record)
    stats.put_shape(shape.name, record)
    return shape if record.is_cleared else None


def _weigh(stats: TrapStats, task: Task, page: Fetched, shape: Shape, record: ShapeRecord) -> None:
    is_copy = _is_copy_of_subject(stats, task.url, page, shape)
    kind = _DUPLICATE if is_copy else _kind_of_waste(stats, task.url, page, shape)
    if kind is None and task.revisit:
        record.is_held = True  # it may be a duplicate that was only asked for before its original this time
        return
    if kind is None or page.has_data:
        record.is_cleared = True
        return
    if _spares_its_links(stats, task.parent):
        return
    is_first = not record.pages
    record.pages += 1
    record.kinds = sorted({*record.kinds, kind})

    own_links = [link for link in page.links[:_MAX_LINKS] if stats.is_in_domain(link)]
    new_links = [] if is_copy else [link for link in own_links if not stats.is_seen(link)]
    onward = [shape_of(link, shape.subject or task.url) for link in new_links]
    if not all(_may_be_waste(stats, other, shape) for other in onward):
        # The first page may only have the links that all of its kind have, such as "Forgot your password?".
        record.is_cleared = not is_first
        record.evidence -= _EVIDENCE_NEEDED
        return
    if not all(_has_evidence(stats, other) for other in onward):
        return  # it is not known yet what those give

    # Pages that all name one canonical URL count once, since that is a common mistake on real pages.
    about = shape.subject or (page.canonical if kind == _CANONICAL else task.url)
    if stats.record_new(record.pages, shape.name, [str(about).encode()]):
        is_bare_copy = page.canonical == shape.subject and len(own_links) <= _FEW_LINKS  # as a print view is
        is_dead_end = page.noindex and (is_bare_copy or not own_links)
        record.evidence += _weight(shape, is_strong=is_copy or is_dead_end)


def _kind_of_waste(stats: TrapStats, url: str, page: Fetched, shape: Shape) -> str | None:
    """None for a real page. Sites mark their downloads `noindex`, and those are content."""
    if page.noindex and page.is_html:
        return _NOINDEX
    if page.canonical and origin(page.canonical) == origin(url) and stats.is_seen(page.canonical):
        return _CANONICAL
    return _DUPLICATE if page.original and shape.subject else None


def _may_be_waste(stats: TrapStats, other: Shape | None, shape: Shape) -> bool:
    """Whether a new link is just a further view of the same subject. One of the page's own shape makes a series."""
    return bool(other and other.subject and other.name != shape.name and not is_cleared(stats, other))


def _has_evidence(stats: TrapStats, shape: Shape | None) -> bool:
    record = stats.shape(shape.name) if shape else None
    return record is not None and record.evidence > 0


def _weight(shape: Shape, *, is_strong: bool) -> int:
    """A view with no query, such as `/oak/reviews`, is often `noindex` only while it is empty."""
    if shape.subject:
        return _STRONG_VIEW if is_strong and shape.parameters else _WEAK_VIEW
    return _STRONG_OTHER if is_strong and shape.parameters >= _MANY_PARAMETERS else _WEAK_OTHER


def _note_if_spared(stats: TrapStats, task: Task, page: Fetched) -> None:
    """Notes a page whose links are never cut, and are no evidence.

    That is one on which the user's rules found URLs, or one with no indexable page on the way to it: where a site is
    `noindex` throughout, that says nothing of a page. A feed or sitemap that is a seed is no indexable page either.
    """
    is_indexable = page.status == 304 or (page.is_html and not page.noindex and page.status < 300)
    if page.has_data or (not is_indexable and (not task.depth or _spares_its_links(stats, task.parent))):
        stats.add(f"spared {task.url}", 1)


def _spares_its_links(stats: TrapStats, url: str | None) -> bool:
    """A parent that the job has not seen as a page is a sitemap."""
    return url is None or stats.count(f"spared {url}") > 0 or not stats.is_seen(url)


def _note_content_for_views(stats: TrapStats, url: str, page: Fetched) -> None:
    """If a page links to itself with several queries, as to sort a table, they will be compared with it."""
    start = url + "?"
    if "\n".join(page.links).count(start) < 2:
        return
    views = (link for link in page.links if link.startswith(start))
    shapes = (shape_of(link, url) for link in views)
    if any(shape and not is_cleared(stats, shape) for shape in shapes):
        stats.reset(f"content {url}")
        stats.add(f"content {url}", _content_checksum(url, page))


def _is_copy_of_subject(stats: TrapStats, url: str, page: Fetched, shape: Shape) -> bool:
    if page.original == shape.subject:
        return True
    if not url.startswith(shape.subject + "?"):
        return False
    checksum = stats.count(f"content {shape.subject}")
    return checksum > 0 and checksum == _content_checksum(shape.subject, page)


def _content_checksum(subject: str, page: Fetched) -> int:
    """Of the text, pictures and links in any order, without the links to the subject itself."""
    links = {link.encode() for link in page.links if link.partition("?")[0] != subject}
    return crc32(b"\0".join(sorted({*text.text_nodes(page.body), *text.pictures(page.body), *links})))
