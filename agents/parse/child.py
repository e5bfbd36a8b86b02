"""The main loop of a process that reads pages. It ends when its worker does, or when a page meets one of its limits."""

import gc
import logging
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from functools import partial

import msgspec

from crawlstream.agents.parse.processes import OUT_OF_MEMORY, PART_NUMBER_BYTES, Reply, receive, send
from crawlstream.agents.parse.reading import read_request
from crawlstream.agents.parse.request import PAGE, ReadRequest

MAX_MEMORY = 1 << 30


class _LogCollector(logging.Handler):
    """Keeps what is logged while a page is read, for the worker to log."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.texts.append(self.format(record).encode(errors="replace").decode())


def serve() -> None:
    """Answers requests on standard input, which is a socket. The first argument is the progress pipe's descriptor."""
    connection = socket.socket(fileno=0)
    progress = int(sys.argv[1])
    connection.setblocking(True)
    os.set_blocking(progress, False)
    collector = _LogCollector()
    logging.getLogger("crawlstream").addHandler(collector)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # the CPU timer kills the process, even inside a C call
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may send it to all, while the worker still drains
    for limit, value in ((resource.RLIMIT_DATA, MAX_MEMORY), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # it is lower already
            resource.setrlimit(limit, (value, value))

    # A page makes thousands of objects and frees them all by counting references, so collecting seldom finds any.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)

    decode = msgspec.msgpack.Decoder(ReadRequest).decode
    try:
        while True:
            request = decode(receive(connection))
            document = read_request(request, partial(_start_part, progress, request))
            signal.setitimer(signal.ITIMER_PROF, 0)
            document.body = b""
            send(connection, Reply(document, collector.texts))
            collector.texts = []
    except (EOFError, ConnectionError):
        return
    except MemoryError:
        os._exit(OUT_OF_MEMORY)


def _start_part(progress: int, request: ReadRequest, part: int) -> None:
    """Tells the worker which part to blame if this process ends, and sets its time limit. The rules share one."""
    with suppress(BlockingIOError):
        os.write(progress, part.to_bytes(PART_NUMBER_BYTES, signed=True))
    if part <= 0:
        signal.setitimer(signal.ITIMER_PROF, request.page_seconds if part == PAGE else request.cpu_seconds)
