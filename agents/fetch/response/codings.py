"""Removes a body's content codings in steps of bounded size, so that a bomb costs neither memory nor a long stall."""

from crawlstream.agents.fetch.response.decompressors import ERRORS, SNIFF, STEP, WINDOWS, Identity, choose_decompressor
from crawlstream.agents.fetch.response.head import tokens

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 4


class _Layer:
    """One coding named in Content-Encoding. It picks its decompressor once it has enough bytes to recognise."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.coding: Identity | None = None
        self.produced = 0
        self._start = b""
        self._closed = False

    @property
    def needs_input(self) -> bool:
        if self.coding is not None:
            return self.coding.needs_input
        return len(self._start) < (1 if self._closed else SNIFF)

    def feed(self, data: bytes, last: bool) -> None:
        self._closed = last
        if self.coding is None:
            self._start += data
        elif data:
            self.coding.input += data
            self.coding.needs_input = False

    def step(self) -> bytes:
        if self.coding is None:
            self.coding = choose_decompressor(self.label, self._start)
            self._start = b""
        output = self.coding.step()
        self.produced += len(output)
        return output


class Decoder:
    """Removes the codings that Content-Encoding names. The BodyReader calls `feed`, then `step` until `needs_input`.

    No layer may produce over `limit` bytes. `memory` is the most that the decoder keeps besides its input.
    """

    def __init__(self, labels: list[str], limit: int) -> None:
        self._layers = [_Layer(label) for label in reversed(labels[-MAX_CODINGS:])]
        self._limit = limit
        self._last = False
        self.memory = sum(WINDOWS[layer.label] + STEP for layer in self._layers)
        self.problem = f"the body has over {MAX_CODINGS} content codings" if len(labels) > MAX_CODINGS else None
        self.needs_input = True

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
        while layers[index].needs_input:
            index -= 1
        layer = layers[index]
        output = b""
        try:
            output = layer.step()
        except ERRORS:
            self.problem = f"the body's {layer.label} coding is corrupt"
        if index + 1 < len(layers):
            layers[index + 1].feed(output, False)
            output = b""
            if layer.produced > self._limit:
                self.problem = f"the body's {layer.label} coding holds over {self._limit} bytes"
        self._update()
        return output

    def _update(self) -> None:
        self.needs_input = True
        for layer in self._layers:
            if self._last:
                layer.feed(b"", True)  # all before it are hungry, and will stay so
            if not layer.needs_input:
                self.needs_input = self.problem is not None
                return

    @property
    def ended(self) -> bool | None:
        """Whether the compressed data came to its own end; None if there was none."""
        for layer in reversed(self._layers):
            if layer.coding is not None and type(layer.coding) is not Identity:
                return layer.coding.ended
        return None

    @property
    def mislabelled(self) -> str | None:
        """The name of a coding that the header claims and the bytes do not have."""
        for layer in self._layers:
            if type(layer.coding) is Identity:
                return layer.label
        return None


def decoder_for(content_encoding: str, limit: int) -> Decoder | None:
    """None if the header names no coding that we know: browsers then take the body as it is."""
    labels = [label for label in tokens(content_encoding) if label in WINDOWS]
    return Decoder(labels, limit) if labels else None
