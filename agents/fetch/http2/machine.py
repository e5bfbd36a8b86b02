"""The `h2` state machine, set up to take what browsers take."""

import logging
import re
import struct
from typing import Any

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.frame_buffer import FrameBuffer
from h2.settings import SettingCodes, Settings
from hpack import Decoder, Encoder, HPACKDecodingError

from crawlstream.agents.fetch.heads import MAX_HEAD
from crawlstream.agents.fetch.http2.frames import MAX_FRAME, MAX_JOINED

STREAM_WINDOW = 128 << 10

_TABLE = 4096
# Two make sense. They count toward no limit of hpack's, and a block full of them would hold up the event loop.
_MANY_RESIZES = re.compile(rb"(?:[\x20-\x3e]|\x3f[\x80-\xff]*+[\x00-\x7f]){16}")
_SETTING = struct.Struct(">HL")
_HEEDED = (SettingCodes.MAX_CONCURRENT_STREAMS, SettingCodes.INITIAL_WINDOW_SIZE, SettingCodes.MAX_FRAME_SIZE)
# To h2, one bad field is the end of the whole connection. Ours are checked as those of HTTP/1.1 are.
_CONFIG = H2Configuration(
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
    validate_inbound_headers=False,
    normalize_inbound_headers=False,
)

# Its debug messages hold whole header blocks, with their credentials.
logging.getLogger("hpack").setLevel(logging.INFO)


class _Encoder(Encoder):
    def encode(self, headers: Any, huffman: bool = False) -> bytes:
        """Without Huffman coding, whose time here grows with the square of a cookie's length."""
        return super().encode(headers, huffman)


class _Decoder(Decoder):
    def decode(self, data: bytes, raw: bool = False) -> Any:
        """In capitals, h2 overlooks a length. It would close the connection over one that is wrong."""
        if _MANY_RESIZES.match(data):
            raise HPACKDecodingError("too many changes of the table's size")
        fields: Any = super().decode(data, raw)
        return [(b"Content-Length", field[1]) if field[0] == b"content-length" else field for field in fields]


class Machine(H2Connection):
    """A client that takes no push. Its preface is ready to send."""

    MAX_CLOSED_STREAMS = 16  # it is shown no frame of a closed stream

    def __init__(self) -> None:
        super().__init__(_CONFIG)
        self.encoder, self.decoder = _Encoder(), _Decoder(MAX_HEAD)
        ours = {
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: STREAM_WINDOW,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD,
        }
        self.local_settings = Settings(client=True, initial_values=ours)
        del self.local_settings[SettingCodes.ENABLE_CONNECT_PROTOCOL]
        self.max_inbound_frame_size = MAX_JOINED  # `Frames` checks what is sent, and then joins frames
        self.initiate_connection()

    def pass_over(self, block: bytes) -> None:
        """Learn only the table entries from a closed stream's header frames. h2 takes a late 103 for a violation."""
        buffer: Any = FrameBuffer()
        buffer.max_frame_size = MAX_FRAME
        buffer.add_data(block)
        self.decoder.decode(next(buffer).data, raw=True)

    def sift_settings(self, frame: bytes) -> bytes:
        """A SETTINGS frame with only what a client needs. h2 keeps every unknown one, and refuses some idle ones."""
        if len(frame[9:]) % _SETTING.size:
            return frame
        sent = dict(_SETTING.iter_unpack(frame[9:]))
        kept = {code: sent[code] for code in _HEEDED if code in sent}
        table = min(sent.get(SettingCodes.HEADER_TABLE_SIZE, self.encoder.header_table_size), _TABLE)
        if table != self.encoder.header_table_size:
            kept[SettingCodes.HEADER_TABLE_SIZE] = table
        payload = b"".join(_SETTING.pack(*setting) for setting in kept.items())
        return len(payload).to_bytes(3) + frame[3:9] + payload
