"""The `h2` library's state machine, set up to accept what browsers accept."""

import logging
import re
import struct
from typing import Any

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.frame_buffer import FrameBuffer
from h2.settings import SettingCodes, Settings
from hpack import Decoder, Encoder, HPACKDecodingError

from crawlstream.agents.fetch.http2.frames import FRAME_HEADER_SIZE, MAX_FRAME, MAX_JOINED
from crawlstream.agents.fetch.response.head import MAX_HEAD

STREAM_WINDOW = 128 << 10

_MAX_HEADER_TABLE = 4096
# A header block needs at most two table size updates. hpack does not limit them, and a block full of them would
# hold up the event loop.
_MANY_RESIZES = re.compile(rb"(?:[\x20-\x3e]|\x3f[\x80-\xff]*+[\x00-\x7f]){16}")
_SETTING = struct.Struct(">HL")
_USED_SETTINGS = (SettingCodes.MAX_CONCURRENT_STREAMS, SettingCodes.INITIAL_WINDOW_SIZE, SettingCodes.MAX_FRAME_SIZE)
# To h2, one bad field is the end of the whole connection. We check fields ourselves, as for HTTP/1.1.
_CONFIG = H2Configuration(
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
    validate_inbound_headers=False,
    normalize_inbound_headers=False,
)

# hpack's debug messages hold whole header blocks, with their credentials.
logging.getLogger("hpack").setLevel(logging.INFO)


class _Encoder(Encoder):
    """An HPACK encoder with no Huffman coding, whose time in hpack grows with the square of a cookie's length."""

    def encode(self, headers: Any, huffman: bool = False) -> bytes:
        """Only the default of `huffman` differs."""
        return super().encode(headers, huffman)


class _Decoder(Decoder):
    """An HPACK decoder that limits table size updates, and hides Content-Length from h2."""

    def decode(self, data: bytes, raw: bool = False) -> Any:
        """h2 closes the whole connection over a wrong length, but overlooks the header if it has capitals."""
        if _MANY_RESIZES.match(data):
            raise HPACKDecodingError("too many changes of the table's size")
        fields: Any = super().decode(data, raw)
        return [(b"Content-Length", field[1]) if field[0] == b"content-length" else field for field in fields]


class LenientH2Connection(H2Connection):
    """The h2 connection of an Http2Session: a client that accepts no push. Its preface is ready to send."""

    MAX_CLOSED_STREAMS = 16  # h2 is never given a closed stream's frames, so it need not remember many

    def __init__(self) -> None:
        super().__init__(_CONFIG)
        self.encoder = _Encoder()
        self.decoder = _Decoder(MAX_HEAD)
        settings = {
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: STREAM_WINDOW,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD,
        }
        self.local_settings = Settings(client=True, initial_values=settings)
        del self.local_settings[SettingCodes.ENABLE_CONNECT_PROTOCOL]
        self.max_inbound_frame_size = MAX_JOINED  # `FrameReader` checks what is sent, and then joins frames
        self.initiate_connection()

    def decode_only(self, block: bytes) -> None:
        """Updates the header table from a closed stream's header frames. h2 would take a late 103 for a violation."""
        buffer: Any = FrameBuffer()
        buffer.max_frame_size = MAX_FRAME
        buffer.add_data(block)
        self.decoder.decode(next(buffer).data, raw=True)

    def filter_settings(self, frame: bytes) -> bytes:
        """Keeps only the settings that a client needs. h2 stores every unknown one, and refuses some harmless ones."""
        if len(frame[FRAME_HEADER_SIZE:]) % _SETTING.size:
            return frame
        sent = dict(_SETTING.iter_unpack(frame[FRAME_HEADER_SIZE:]))
        kept = {code: sent[code] for code in _USED_SETTINGS if code in sent}
        table = min(sent.get(SettingCodes.HEADER_TABLE_SIZE, self.encoder.header_table_size), _MAX_HEADER_TABLE)
        if table != self.encoder.header_table_size:
            kept[SettingCodes.HEADER_TABLE_SIZE] = table
        payload = b"".join(_SETTING.pack(*setting) for setting in kept.items())
        return len(payload).to_bytes(3) + frame[3:FRAME_HEADER_SIZE] + payload
