"""Builds a page's tree within limits of depth, memory and time.

HTML's tree construction is quadratic in several ways, and a few kilobytes can ask for gigabytes. No scan of the source
finds them all, so the page is fed in slices and the parser's own state is checked after each.
"""

import threading
from time import perf_counter, thread_time

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.lexbor import NODE_BYTES, SlicedParser, element_bytes

MAX_DEPTH = 4096
MAX_ATTRIBUTES = 1024
MAX_TREE_BYTES = 256 << 20

_TREE_BYTES, _TREE_BYTES_PER_BYTE = 4 << 20, 100
_SECONDS, _SECONDS_PER_BYTE = 0.02, 2e-7
_SLICE = 2048
_LEAST_SLICE = 16
_SLICE_COPIES = 24 << 20  # the most that one slice can make the parser copy
_LEAST_TAG = 4  # "<p>x"
_REUSE_BYTES = 1 << 20  # a parser that has held more keeps large buffers

_local = threading.local()


class _Weights(dict[int, int]):
    def __missing__(self, element: int) -> int:
        weight = self[element] = element_bytes(element)
        return weight


class _Stopwatch:
    """CPU time of this thread. One long pause, such as a garbage collection, is not the page's fault."""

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
    size = len(html)
    nodes, text, attributes = parser.nodes, parser.text, parser.attributes
    open_elements, formatting = parser.open_elements, parser.formatting
    memory_limit = min(_TREE_BYTES + _TREE_BYTES_PER_BYTE * size, MAX_TREE_BYTES)
    weights = _Weights()
    stopwatch = None
    next_reading = perf_counter() + 0.002  # the CPU clock costs a system call, and most pages end before this
    node_blocks = text_blocks = 1
    full_text_bytes = largest_text = 0
    # Where the unfinished token began at the earliest, in bytes and in attributes.
    token_start = token_attributes = 0
    next_attribute_count = MAX_ATTRIBUTES
    start = attributes_before = 0
    stop = _SLICE
    while True:
        parser.feed(html[start:stop])
        if stop >= size:
            return None

        depth = open_elements.length
        if depth > MAX_DEPTH:
            return f"elements are nested more than {MAX_DEPTH} deep"

        attributes_now = attributes.allocated
        if attributes_now > next_attribute_count:
            pending = parser.pending_attributes()
            if pending > MAX_ATTRIBUTES:
                return f"a tag has more than {MAX_ATTRIBUTES} attributes"
            next_attribute_count = attributes_now + MAX_ATTRIBUTES - pending

        if nodes.blocks != node_blocks or text.blocks != text_blocks:
            if nodes.blocks != node_blocks:
                node_blocks, token_start, token_attributes = nodes.blocks, start, attributes_before
            if text.blocks > 1 or stop > text.block_size:
                sizes = parser.newest_text_blocks(text.blocks - text_blocks + 1)
                text_blocks = text.blocks
                full_text_bytes += sum(sizes) - sizes[0]
                largest_text = max(largest_text, *sizes)
            if node_blocks * nodes.block_size + full_text_bytes > memory_limit:
                return f"the tree takes more than {memory_limit >> 20} MiB"

        if perf_counter() > next_reading:
            stopwatch = stopwatch or _Stopwatch()
            if stopwatch.read() > _SECONDS + _SECONDS_PER_BYTE * size:
                return "the markup takes too long to parse"
            next_reading = perf_counter() + 0.002

        # Any tag can make the parser walk the open elements, move a text node to extend it, and copy every unclosed
        # formatting element, of which the unfinished token may be one. The more that costs, the shorter the slice.
        cost = 16 * depth + max(largest_text, stop - token_start) + NODE_BYTES * (attributes_now - token_attributes)
        if unclosed := formatting.length:
            cost += sum(map(weights.__getitem__, formatting.items[:unclosed]))
        start, attributes_before = stop, attributes_now
        stop += _SLICE
        if cost > _LEAST_TAG * _SLICE_COPIES // _SLICE and (tag := html.find(b"<", start, stop)) >= 0:
            stop = min(stop, tag + max(_LEAST_TAG * _SLICE_COPIES // cost, _LEAST_SLICE))
