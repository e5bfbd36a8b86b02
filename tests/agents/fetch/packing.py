"""Bodies in each content coding."""

import gzip
import random
import zlib

import brotli

from crawlstream.agents.fetch.response.decompressors import zstd

PACKERS = {
    "gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": lambda data: zstd.compress(data, 1),
}


def pack(data, *labels):
    for label in labels:
        data = PACKERS[label](data)
    return data


def markup(size):
    """It shrinks to a little over half."""
    return b"<html>" + random.Random(size).randbytes(size // 2).hex().encode()[6:]
