"""Content codings, removed in steps of bounded size, so that a bomb costs neither memory nor a long stall."""

import sys
import zlib

import brotli

from crawlstream.agents.fetch.heads import tokens

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
STEP = 128 << 10
MAX_CODINGS = 4
MAX_MEMBERS = 10_000

_SNIFF = 512
_MAX_GZIP_HEADER = 128 << 10
_GZIP = b"\x1f\x8b\x08"
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_WINDOW_LOG = 23  # RFC 9659
# The most that each decoder keeps: its window.
_MEMORY = {"gzip": 1 << 16, "x-gzip": 1 << 16, "deflate": 1 << 16, "br": 1 << 24, "zstd": 1 << _ZSTD_WINDOW_LOG}


class _CorruptError(Exception):
    pass


class _Plain:
    """No coding, and the interface of the others: `step` turns some of `input` into about STEP bytes at most."""

    def __init__(self, data: bytes) -> None:
        self.input = data
        self.hungry = False  # a step gives nothing without more input
        self.ended = False  # the coding's own end has been seen

    def step(self) -> bytes:
        output, self.input = self.input[:STEP], self.input[STEP:]
        self.hungry = not self.input
        return output


class _Deflate(_Plain):
    """Raw deflate. Checksums around it go unread, as in browsers."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)

    def step(self) -> bytes:
        if self.ended:
            self.input, self.hungry = b"", True
            return b""
        inflater = self._inflater
        output = inflater.decompress(self.input, STEP)
        self.ended = inflater.eof
        self.input = inflater.unused_data if self.ended else inflater.unconsumed_tail
        self.hungry = self.ended or (len(output) < STEP and not self.input)
        return output


class _Gzip(_Deflate):
    """Members one after another, up to whatever is not one."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._members = 0
        self._inside = False
        self._junk = False

    def step(self) -> bytes:
        if not self._inside and not self._enter():
            self.hungry = True
            return b""
        output = super().step()
        if self.ended:
            self._inside = False
            self.hungry = len(self.input) <= 8
        return output

    def _enter(self) -> bool:
        data = self.input[8:] if self._members else self.input  # the trailer of the member before
        if self._junk or not _GZIP.startswith(data[:3]):
            self._junk, self.input = True, b""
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
        self.input, self._inside, self.ended = data[size:], True, False
        return True


def _gzip_header_size(data: bytes) -> int | None:
    if len(data) < 10:
        return None
    flags, size = data[3], 10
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


class _Brotli(_Plain):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._decoder = brotli.Decompressor()

    def step(self) -> bytes:
        decoder, data = self._decoder, b""
        if self.ended:
            self.input, self.hungry = b"", True
            return b""
        if decoder.can_accept_more_data():
            data, self.input = self.input, b""
        # Its buffer doubles until it reaches the limit.
        output: bytes = decoder.process(data, output_buffer_limit=STEP // 2)
        self.ended = decoder.is_finished()
        self.hungry = self.ended or not (output or self.input or not decoder.can_accept_more_data())
        return output


class _Zstd(_Plain):
    """Frames one after another, up to whatever is not one."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._decoder: zstd.ZstdDecompressor | None = None
        self._frames = 0
        self._junk = False

    def step(self) -> bytes:
        if self._decoder is None:
            if self._junk or (len(self.input) >= 4 and not _is_zstd(self.input)):
                self._junk, self.input = True, b""
            if len(self.input) < 4:
                self.hungry = True
                return b""
            if self._frames == MAX_MEMBERS:
                raise _CorruptError
            self._frames += 1
            self._decoder = zstd.ZstdDecompressor(
                options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG}
            )
        decoder, data = self._decoder, b""
        if decoder.needs_input:
            data, self.input = self.input, b""
        output = decoder.decompress(data, STEP)
        self.ended = decoder.eof
        if self.ended:
            self.input, self._decoder = decoder.unused_data + self.input, None
        self.hungry = not self.input and (self.ended or decoder.needs_input)
        return output


def _is_zstd(data: bytes) -> bool:
    return data.startswith(_ZSTD) or (data[1:4] == b"\x2a\x4d\x18" and data[0] >> 4 == 5)  # or a skippable frame


def _decodes(trial: _Plain, short: bool) -> bool:
    """Whether a coding with no magic number accepts the start of a body, or all of a `short` one."""
    try:
        return bool(trial.step()) or trial.ended or not short
    except (zlib.error, brotli.error):
        return False


def _choose(label: str, data: bytes) -> _Plain:
    """Go by the bytes, as servers mix up the labels and also label what they did not compress."""
    if data.startswith(_GZIP):
        return _Gzip(data)
    if label == "zstd" and _is_zstd(data):  # under no other label, which would not have paid for its window
        return _Zstd(data)
    start, short = data[:_SNIFF], len(data) < _SNIFF
    if label == "br" and _decodes(_Brotli(start), short):
        return _Brotli(data)
    wrapped = len(data) > 1 and data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0
    if wrapped and _decodes(_Deflate(start[2:]), short):
        return _Deflate(data[2:])
    if label == "deflate" and _decodes(_Deflate(start), short):
        return _Deflate(data)
    return _Plain(data)


class _Layer:
    """One label of Content-Encoding. It waits for enough bytes to tell what they really are."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.coding: _Plain | None = None
        self.produced = 0
        self._start = b""
        self._closed = False

    @property
    def hungry(self) -> bool:
        if self.coding is not None:
            return self.coding.hungry
        return len(self._start) < (1 if self._closed else _SNIFF)

    def feed(self, data: bytes, last: bool) -> None:
        self._closed = last
        if self.coding is None:
            self._start += data
        elif data:
            self.coding.input += data
            self.coding.hungry = False

    def step(self) -> bytes:
        if self.coding is None:
            self.coding, self._start = _choose(self.label, self._start), b""
        output = self.coding.step()
        self.produced += len(output)
        return output


class Decoder:
    """Removes the codings that a Content-Encoding names. `feed` it, then `step` until it is `hungry`.

    No layer may produce over `limit` bytes. `memory` is the most that it keeps besides its input.
    """

    def __init__(self, labels: list[str], limit: int) -> None:
        self._layers = [_Layer(label) for label in reversed(labels[-MAX_CODINGS:])]
        self._limit = limit
        self._last = False
        self.memory = sum(_MEMORY[layer.label] + STEP for layer in self._layers)
        self.fault = f"the body has over {MAX_CODINGS} content codings" if len(labels) > MAX_CODINGS else None
        self.hungry = True

    def feed(self, data: bytes, last: bool) -> None:
        """Add coded bytes; `last` if no more will come."""
        self._last = last
        self._layers[0].feed(data, last)
        self._update()

    def step(self) -> bytes:
        """Do a bounded piece of work, which may give no bytes."""
        layers = self._layers
        # The innermost first, so that nothing piles up between layers.
        index = len(layers) - 1
        while layers[index].hungry:
            index -= 1
        layer, output = layers[index], b""
        try:
            output = layer.step()
        except (_CorruptError, zlib.error, brotli.error, zstd.ZstdError):
            self.fault = f"the body's {layer.label} coding is corrupt"
        if index + 1 < len(layers):
            layers[index + 1].feed(output, False)
            output = b""
            if layer.produced > self._limit:
                self.fault = f"the body's {layer.label} coding holds over {self._limit} bytes"
        self._update()
        return output

    def _update(self) -> None:
        self.hungry = True
        for layer in self._layers:
            if self._last:
                layer.feed(b"", True)  # all before it are hungry, and will stay so
            if not layer.hungry:
                self.hungry = self.fault is not None
                return

    @property
    def ended(self) -> bool | None:
        """Whether the compressed data came to its own end; None if there was none."""
        for layer in reversed(self._layers):
            if layer.coding is not None and type(layer.coding) is not _Plain:
                return layer.coding.ended
        return None

    @property
    def mislabelled(self) -> str | None:
        """A label that the bytes did not bear out."""
        for layer in self._layers:
            if type(layer.coding) is _Plain:
                return layer.label
        return None


def decoder_for(content_encoding: str, limit: int) -> Decoder | None:
    """None if the header names no coding that we know: browsers then take the body as it is."""
    labels = [label for label in tokens(content_encoding) if label in _MEMORY]
    return Decoder(labels, limit) if labels else None
