"""gzip, deflate, Brotli and Zstandard behind one interface, each unpacked in steps of bounded size."""

import re
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

if TYPE_CHECKING or not find_spec("isal"):
    import zlib
else:
    from isal import isal_zlib as zlib  # inflates far faster, but is not built for every processor

STEP = 128 << 10
SNIFF = 512
MAX_MEMBERS = 10_000

_MAX_GZIP_HEADER = 128 << 10
_MAX_BROTLI_JUNK = 1024
_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?[\t\n\r -~]*")
_GZIP = b"\x1f\x8b\x08"
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_WINDOW_LOG = 23  # RFC 9659
# The most that the decompressor for each label keeps.
WINDOWS = {"gzip": 1 << 16, "x-gzip": 1 << 16, "deflate": 1 << 16, "br": 1 << 24, "zstd": 1 << _ZSTD_WINDOW_LOG}


class _CorruptError(Exception):
    """Data that we refuse although the library would go on with it."""


ERRORS = (_CorruptError, zlib.error, brotli.error, zstd.ZstdError)


class Identity:
    """The decompressor for no coding, and the base of the others.

    `step` turns `input` into about STEP bytes at most.
    """

    def __init__(self, data: bytes) -> None:
        self.input = data
        self.needs_input = False  # a step gives nothing without more input
        self.ended = False  # the coding's own end has been seen

    def step(self) -> bytes:
        output = self.input[:STEP]
        self.input = self.input[STEP:]
        self.needs_input = not self.input
        return output


class _Deflate(Identity):
    """Raw deflate. As in browsers, the checksums around it are not read."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)

    def step(self) -> bytes:
        if self.ended:
            self.input = b""
            self.needs_input = True
            return b""
        inflater = self._inflater
        output = inflater.decompress(self.input, STEP)
        self.ended = inflater.eof
        self.input = inflater.unused_data if self.ended else inflater.unconsumed_tail
        self.needs_input = self.ended or (len(output) < STEP and not self.input)
        return output


class _Gzip(_Deflate):
    """A series of gzip members. Whatever follows the last is dropped."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._members = 0
        self._inside = False  # a member's header has been read, and its end has not
        self._junk = False  # what followed the last member is not gzip, and is dropped

    def step(self) -> bytes:
        if not self._inside and not self._enter():
            self.needs_input = True
            return b""
        output = super().step()
        if self.ended:
            self._inside = False
            self.needs_input = len(self.input) <= 8
        return output

    def _enter(self) -> bool:
        data = self.input[8:] if self._members else self.input  # the trailer of the member before
        if self._junk or not _GZIP.startswith(data[:3]):
            self._junk = True
            self.input = b""
            return False
        size = _gzip_header_size(data[:_MAX_GZIP_HEADER])
        if size is None:
            if len(data) >= _MAX_GZIP_HEADER:
                raise _CorruptError
            return False
        if self._members == MAX_MEMBERS:
            raise _CorruptError
        if self._members:
            self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self._members += 1
        self.input = data[size:]
        self._inside = True
        self.ended = False
        return True


def _gzip_header_size(data: bytes) -> int | None:
    if len(data) < 10:
        return None
    flags = data[3]
    size = 10
    if flags & 4:  # extra field
        size += 2 + int.from_bytes(data[10:12], "little")
    for text in (8, 16):  # file name, comment
        if flags & text:
            size = data.find(b"\0", size) + 1
            if not size:
                return None
    if flags & 2:  # checksum
        size += 2
    return size if size <= len(data) else None


class _Brotli(Identity):
    """Brotli, with tolerance for junk after the end.

    The library fails on such bytes, and loses that step's output. So after a failure the data is decoded again, its
    last bytes one at a time. That is possible only if the data came in one piece.
    """

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._decoder = brotli.Decompressor()
        self._whole = data
        self._retrying = False
        self._drained = True
        self._returned = 0
        self._decoded = 0

    def step(self) -> bytes:
        if self.ended:
            self.input = b""
            self.needs_input = True
            return b""
        try:
            output = self._process()
        except brotli.error:
            if self._retrying or self.input or not self._whole:
                raise
            self._decoder = brotli.Decompressor()
            self.input = self._whole
            self._retrying = True
            self._drained = True
            self._decoded = 0
            return b""
        repeated = self._returned - self._decoded  # a second pass must not return the same bytes again
        self._decoded += len(output)
        self._returned = max(self._returned, self._decoded)
        if self.ended and self._retrying and not self._returned:  # several letters are each a whole, empty stream
            raise _CorruptError
        self.needs_input = self.ended or (self._drained and not self.input)
        return output[repeated:]

    def _process(self) -> bytes:
        decoder = self._decoder
        data = b""
        if self._drained:
            size = max(len(self.input) - _MAX_BROTLI_JUNK, 1) if self._retrying else len(self.input)
            data = self.input[:size]
            self.input = self.input[size:]
            if data is not self._whole:
                self._whole = b""
        # Its buffer doubles until it reaches the limit.
        output: bytes = decoder.process(data, output_buffer_limit=STEP // 2)
        self._drained = not output and decoder.can_accept_more_data()
        self.ended = decoder.is_finished()
        return output


class _Zstd(Identity):
    """A series of Zstandard frames. Whatever follows the last is dropped."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._decoder: zstd.ZstdDecompressor | None = None
        self._frames = 0
        self._junk = False

    def step(self) -> bytes:
        if self._decoder is None:
            if self._junk or (len(self.input) >= 4 and not _is_zstd(self.input)):
                self._junk = True
                self.input = b""
            if len(self.input) < 4:
                self.needs_input = True
                return b""
            if self._frames == MAX_MEMBERS:
                raise _CorruptError
            self._frames += 1
            self._decoder = zstd.ZstdDecompressor(
                options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG}
            )
        decoder = self._decoder
        data = b""
        if decoder.needs_input:
            data = self.input
            self.input = b""
        output = decoder.decompress(data, STEP)
        self.ended = decoder.eof
        if self.ended:
            self.input = decoder.unused_data + self.input
            self._decoder = None
        self.needs_input = not self.input and (self.ended or decoder.needs_input)
        return output


def _is_zstd(data: bytes) -> bool:
    return data.startswith(_ZSTD) or (data[1:4] == b"\x2a\x4d\x18" and data[0] >> 4 == 5)  # or a skippable frame


def _decodes(coding: type[Identity], start: bytes, short: bool) -> bool:
    """Whether a coding with no magic number accepts the start of a body, or all of a `short` one."""
    trial = coding(start)
    size = 0
    try:
        while not trial.needs_input and size < STEP // 2:
            size += len(trial.step())
    except ERRORS:
        return False
    if _TEXT.fullmatch(start, 0, 32):  # text can pass for the start of such data, though hardly for the whole
        return trial.ended and not trial.input
    return size > 0 or trial.ended or not short


def choose_decompressor(label: str, data: bytes) -> Identity:
    """Chooses by the bytes, since servers mix up the labels and also label what they did not compress."""
    if data.startswith(_GZIP):
        return _Gzip(data)
    if label == "zstd" and _is_zstd(data):  # under no other label, which would not have paid for its window
        return _Zstd(data)
    start = data[:SNIFF]
    short = len(data) < SNIFF
    if label == "br" and _decodes(_Brotli, start, short):
        return _Brotli(data)
    wrapped = len(data) > 1 and data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0
    if wrapped and _decodes(_Deflate, start[2:], short):
        return _Deflate(data[2:])
    if label == "deflate" and _decodes(_Deflate, start, short):
        return _Deflate(data)
    return Identity(data)
