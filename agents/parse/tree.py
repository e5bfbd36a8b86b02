"""Builds a page's HTML tree within limits of depth, memory and time.

HTML's tree construction is quadratic in several ways, and a few kilobytes can ask for gigabytes. No scan of the source
finds every such case, so the page is fed to the parser in slices, and the parser's state is checked after each.
"""

import threading
from time import perf_counter, thread_time

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.lexbor import NODE_BYTES, SlicedParser, element_bytes

MAX_DEPTH = 2048
MAX_ATTRIBUTES = 1024
MAX_TREE_BYTES = 256 << 20
MAX_SECONDS = 5.0

# A page may take this much, and more for each of its bytes, up to the limits above.
_TREE_BYTES = 2 << 20
_TREE_BYTES_PER_BYTE = 100
_SECONDS = 0.02
_SECONDS_PER_BYTE = 4e-7

_SLICE = 2048
_SLICE_COPIES = 16 << 20  # the most that one slice can make the parser copy
_MAX_TAGS_PER_SLICE = _SLICE // len("<p>x")
_STEP_BYTES = 32  # passing one open element takes as long as copying this much
_TEXT_CHECK_BYTES = 16 << 10
_CLOCK_CHECK_SECONDS = 0.002  # the CPU clock costs a system call, and most pages end before the first check
_GROWTH = 3  # a NUL becomes U+FFFD
_REUSE_BYTES = 1 << 20  # a parser that has held more keeps large buffers

_local = threading.local()


class _ElementSizes(dict[int, int]):
    """The memory that a copy of each element takes, by the element's address. Each is measured on first use."""

    def __missing__(self, element: int) -> int:
        size = self[element] = element_bytes(element)
        return size


class _Stopwatch:
    """Measures this thread's CPU time. A long pause, such as a garbage collection, is counted only in part."""

    def __init__(self) -> None:
        self._last = thread_time()
        self._spent = 0.0

    def read(self) -> float:
        now = thread_time()
        self._spent += min(now - self._last, _SECONDS)
        self._last = now
        return self._spent


def parse_html(html: bytes) -> tuple[LexborNode, str | None]:
    """The root element of UTF-8 HTML, and the limit that cut it, if one did.

    The nodes must not be touched after this thread's next call, which reuses their memory.
    """
    parser: SlicedParser = _local.__dict__.pop("parser", None) or SlicedParser()
    parser.begin()
    problem = _feed(parser, html)
    parser.end()
    if problem is None and len(html) < _REUSE_BYTES and parser.nodes.blocks < 256 and parser.text.blocks < 64:
        _local.parser = parser
    root = parser.tree.root
    assert root is not None
    return root, problem


def _feed(parser: SlicedParser, html: bytes) -> str | None:
    """Feeds the page to the parser, and returns the limit that stopped it, if one did.

    This is one loop with its state in locals, because it runs for every slice of every page.
    """
    size = len(html)
    nodes = parser.nodes
    text = parser.text
    attributes = parser.attributes
    open_elements = parser.open_elements
    formatting = parser.formatting
    memory_limit = min(_TREE_BYTES + _TREE_BYTES_PER_BYTE * size, MAX_TREE_BYTES)
    element_sizes = stopwatch = None
    next_clock_check = perf_counter() + _CLOCK_CHECK_SECONDS
    next_attribute_count = MAX_ATTRIBUTES
    next_text_check = _TEXT_CHECK_BYTES
    node_blocks = text_blocks = 1
    full_text_bytes = largest_text = 0
    # `fed` is the most memory that the tokens so far can take, once each. The others are its earlier values: before
    # the last slice, before the unfinished token began, and before the oldest unclosed formatting element did.
    fed_before = before_token = before_formatting = 0
    start = 0
    stop = _SLICE
    while True:
        parser.feed(html[start:stop])
        if stop >= size:
            return None

        depth = open_elements.length
        if depth > MAX_DEPTH:
            return f"elements are nested more than {MAX_DEPTH} deep"

        attribute_count = attributes.allocated
        if attribute_count > next_attribute_count:
            pending = parser.pending_attributes()
            if pending > MAX_ATTRIBUTES:
                return f"a tag has more than {MAX_ATTRIBUTES} attributes"
            next_attribute_count = attribute_count + MAX_ATTRIBUTES - pending

        if text.blocks != text_blocks or stop > next_text_check:  # the last block can also grow where it is
            sizes = parser.newest_text_blocks(text.blocks - text_blocks + 1)
            text_blocks = text.blocks
            next_text_check = stop + _TEXT_CHECK_BYTES
            full_text_bytes += sum(sizes) - sizes[0]
            largest_text = max(largest_text, *sizes)
        if nodes.blocks != node_blocks:
            node_blocks = nodes.blocks
            before_token = fed_before
        if node_blocks * nodes.block_size + full_text_bytes > memory_limit:
            return f"the tree takes more than {memory_limit >> 20} MiB"

        if perf_counter() > next_clock_check:
            stopwatch = stopwatch or _Stopwatch()
            if stopwatch.read() > min(_SECONDS + _SECONDS_PER_BYTE * size, MAX_SECONDS):
                return "the markup takes too long to parse"
            next_clock_check = perf_counter() + _CLOCK_CHECK_SECONDS

        # Any tag can make the parser walk the open elements, move a text node to extend it, and copy every unclosed
        # formatting element, of which the unfinished token may be one. The more that costs, the fewer tags a slice.
        fed = fed_before = _GROWTH * stop + NODE_BYTES * attribute_count
        start = stop
        stop += _SLICE
        unclosed = formatting.length
        if not unclosed:
            before_formatting = before_token
        cost = _STEP_BYTES * depth + NODE_BYTES * unclosed + largest_text + fed
        if cost - before_formatting > _SLICE_COPIES // _MAX_TAGS_PER_SLICE:
            tags = html.count(b"<", start, stop)
            if (cost - before_formatting) * tags > _SLICE_COPIES:
                element_sizes = element_sizes or _ElementSizes()
                cost += sum(map(element_sizes.__getitem__, formatting.items[:unclosed])) - before_token
                if cost * tags > _SLICE_COPIES:
                    stop = min(stop, size) - len(html[start:stop].split(b"<", _SLICE_COPIES // cost + 1)[-1])
