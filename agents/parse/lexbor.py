"""The parts of Lexbor that selectolax ships but does not wrap: parsing in slices, and the WHATWG decoders.

This is the only module that knows Lexbor's C layout, which is why selectolax is pinned to one version.
Each structure names its leading fields, as far as the last one that we read.
"""

import ctypes
from collections.abc import Callable, Iterator
from ctypes import POINTER, Structure, c_char_p, c_size_t, c_uint, c_uint32, c_void_p
from typing import Any

import selectolax.lexbor
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

# PyDLL keeps the GIL. Every call is short, and winning the GIL back from a busy thread takes 5 ms.
_library = ctypes.PyDLL(selectolax.lexbor.__file__)


def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, name)
    function.restype = result
    function.argtypes = arguments
    return function


_begin = _function("lxb_html_document_parse_chunk_begin", c_uint, c_void_p)
_feed = _function("lxb_html_document_parse_chunk", c_uint, c_void_p, c_char_p, c_size_t)
_end = _function("lxb_html_document_parse_chunk_end", c_uint, c_void_p)
_node_arena = _function("lxb_html_document_mraw_noi", c_void_p, c_void_p)
_first_attribute = _function("lxb_dom_element_first_attribute_noi", c_void_p, c_void_p)
_next_attribute = _function("lxb_dom_element_next_attribute_noi", c_void_p, c_void_p)
_attribute_value = _function("lxb_dom_attr_value_noi", c_void_p, c_void_p, POINTER(c_size_t))
_encoding = _function("lxb_encoding_data_by_pre_name", c_void_p, c_char_p, c_size_t)
_decode_init = _function("lxb_encoding_decode_init_noi", c_uint, c_void_p, c_void_p, c_void_p, c_size_t)
_decode_replace = _function("lxb_encoding_decode_replace_set_noi", c_uint, c_void_p, c_void_p, c_size_t)
_decode = _function("lxb_encoding_data_call_decode_noi", c_uint, c_void_p, c_void_p, POINTER(c_void_p), c_void_p)
_decode_finish = _function("lxb_encoding_decode_finish_noi", c_uint, c_void_p)
_decoded = _function("lxb_encoding_decode_buf_used_noi", c_size_t, c_void_p)
_set_decoded = _function("lxb_encoding_decode_buf_used_set_noi", None, c_void_p, c_size_t)
_decoder_size = _function("lxb_encoding_decode_t_sizeof", c_size_t)()

# Half of the cost of these methods is Cython choosing among their argument types.
_Insert = Callable[[LexborNode, bytes], None]
insert_before: _Insert = LexborNode.insert_before.__signatures__["bytes"]  # type: ignore[attr-defined]
insert_after: _Insert = LexborNode.insert_after.__signatures__["bytes"]  # type: ignore[attr-defined]

NODE_BYTES = 200  # an element or an attribute, roughly


def _pointers(names: str) -> list[tuple[str, Any]]:
    return [(name, c_void_p) for name in names.split()]


class _Array(Structure):
    """The start of `lexbor_array_t`."""

    _fields_ = (("items", POINTER(c_size_t)), ("size", c_size_t), ("length", c_size_t))


class _Block(Structure):
    """The start of `lexbor_mem_chunk_t`."""

    _fields_ = (("data", c_void_p), ("length", c_size_t), ("size", c_size_t), *_pointers("next previous"))


class _Arena(Structure):
    """The start of `lexbor_mem_t`."""

    _fields_ = (*_pointers("last first"), ("block_size", c_size_t), ("blocks", c_size_t))


class _Pool(Structure):
    """The start of `lexbor_dobject_t`."""

    _fields_ = (*_pointers("memory cache"), ("allocated", c_size_t))


class _Token(Structure):
    """The start of `lxb_html_token_t`."""

    _fields_ = _pointers("begin end text_start text_end first_attribute")


class _TokenAttribute(Structure):
    """The start of `lxb_html_token_attr_t`."""

    _fields_ = _pointers("name_begin name_end value_begin value_end name value value_size next")


class _Tokenizer(Structure):
    """The start of `lxb_html_tokenizer_t`."""

    _fields_ = _pointers("state state_return callback context tags names values scratch token tokens attributes")


class _Tree(Structure):
    """The start of `lxb_html_tree_t`."""

    _fields_ = _pointers("tokenizer document fragment form open_elements formatting")


class _Parser(Structure):
    """The start of `lxb_html_parser_t`."""

    _fields_ = _pointers("tokenizer tree")


class _Document(Structure):
    """The start of `lxb_dom_document_t`."""

    _fields_ = (
        ("node", c_void_p * 12),
        ("mode", c_uint),
        ("type", c_uint),
        *_pointers("doctype element create clone destroy on_node on_attribute nodes text tags names prefix ns parser"),
    )


class SlicedParser:
    """A selectolax document that is fed in slices and can be used again. `begin` frees every node of the last page."""

    def __init__(self) -> None:
        self.tree = LexborHTMLParser(b"", options=LexborDocumentOptions.WO_EVENTS)
        root = self.tree.root
        assert root is not None and root.parent is not None
        self._address = root.parent.mem_id
        document = self._document = _Document.from_address(self._address)
        if document.nodes != _node_arena(self._address):
            raise ImportError("crawlstream needs another version of selectolax; reinstall crawlstream")
        parser = _Parser.from_address(document.parser)
        builder = _Tree.from_address(parser.tree)
        self._tokenizer = _Tokenizer.from_address(parser.tokenizer)
        self.open_elements = _Array.from_address(builder.open_elements)
        self.formatting = _Array.from_address(builder.formatting)
        self.attributes = _Pool.from_address(self._tokenizer.attributes)
        self.nodes = _Arena.from_address(c_size_t.from_address(document.nodes).value)
        self.text = _Arena.from_address(c_size_t.from_address(document.text).value)

    def begin(self) -> None:
        self._document.mode = 0  # or one page in quirks mode would put all later ones in it
        if _begin(self._address):
            raise MemoryError

    def feed(self, data: bytes) -> None:
        if _feed(self._address, data, len(data)):
            raise MemoryError

    def end(self) -> None:
        if _end(self._address):
            raise MemoryError

    def pending_attributes(self) -> int:
        """How many attributes the unfinished tag has."""
        count = 0
        address = _Token.from_address(self._tokenizer.token).first_attribute
        while address:
            count += 1
            address = _TokenAttribute.from_address(address).next
        return count

    def newest_text_blocks(self, count: int) -> list[int]:
        """The sizes of the last blocks that hold text and attribute values, newest first."""
        sizes = []
        address = self.text.last
        for _ in range(count):
            block = _Block.from_address(address)
            sizes.append(block.size)
            address = block.previous
        return sizes


def element_bytes(element: int) -> int:
    """What a copy of the element at this address takes, without its children."""
    total = NODE_BYTES
    length = c_size_t()
    attribute = _first_attribute(element)
    while attribute:
        _attribute_value(attribute, length)
        total += NODE_BYTES + length.value
        attribute = _next_attribute(attribute)
    return total


_REPLACEMENT = (c_uint32 * 1)(0xFFFD)
_ESCAPES = (b"\x1b(B", b"\x1b(I", b"\x1b(J", b"\x1b$@", b"\x1b$B")
_DECODE_SLICE = 1 << 16


def decode_slices(data: bytes, encoding: str, *, final: bool) -> Iterator[str]:
    """The text, in pieces. Unless `final`, an unfinished character at the end is dropped."""
    table = _encoding(encoding.encode(), len(encoding))
    if not table:
        raise LookupError(encoding)
    # One code point a byte at most, and a few for the bytes held over from the slice before.
    points = (c_uint32 * (min(len(data), _DECODE_SLICE) + 16))()
    state = ctypes.create_string_buffer(_decoder_size)
    _decode_init(state, table, points, len(points))
    _decode_replace(state, _REPLACEMENT, 1)
    # Lexbor takes an escape sequence at the very end for an unfinished character.
    final = final and not (encoding == "iso-2022-jp" and data.endswith(_ESCAPES))
    start = ctypes.cast(c_char_p(data), c_void_p).value or 0
    for offset in range(0, len(data), _DECODE_SLICE):
        stop = min(offset + _DECODE_SLICE, len(data))
        _decode(table, state, c_void_p(start + offset), start + stop)
        if final and stop == len(data):
            _decode_finish(state)
        yield ctypes.wstring_at(points, _decoded(state))
        _set_decoded(state, 0)


def tag_ids(names: str) -> frozenset[int]:
    """Lexbor's numbers for standard elements. They are cheaper to read than the names."""
    tree = LexborHTMLParser("")
    return frozenset(tree.create_node(name).tag_id for name in names.split())
