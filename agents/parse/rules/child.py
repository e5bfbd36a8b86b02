"""The main loop of an extraction process. It ends when its worker does, or when a page has used up its CPU time."""

import logging
import os
import resource
import signal
import socket
import sys
from contextlib import suppress

import msgspec

from crawlstream.agents.parse.rules.apply import apply_rules
from crawlstream.agents.parse.rules.protocol import PART_NUMBER_BYTES, ExtractionRequest, receive, send

MAX_MEMORY = 1 << 30


def serve() -> None:
    """Answers requests on standard input, which is a socket. The first argument is the progress pipe's descriptor."""
    connection = socket.socket(fileno=0)
    progress = int(sys.argv[1])
    connection.setblocking(True)
    os.set_blocking(progress, False)
    logging.disable()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # the CPU timer kills the process, even inside a C call
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may send it to all, while the worker still drains
    for limit, value in ((resource.RLIMIT_DATA, MAX_MEMORY), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # it is lower already
            resource.setrlimit(limit, (value, value))

    def report_part(part: int) -> None:
        with suppress(BlockingIOError):
            os.write(progress, part.to_bytes(PART_NUMBER_BYTES))

    decode = msgspec.msgpack.Decoder(ExtractionRequest).decode
    with suppress(EOFError, ConnectionError):
        while True:
            request = decode(receive(connection))
            signal.setitimer(signal.ITIMER_PROF, request.cpu_seconds)
            result = apply_rules(request, report_part)
            signal.setitimer(signal.ITIMER_PROF, 0)
            send(connection, result)
