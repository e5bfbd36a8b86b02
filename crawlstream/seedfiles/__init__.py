"""Seed files as people save them: lists, tables and JSON Lines, judged by content and read as a stream.

`reading.py` takes the lines from `lines.py`, has `layout.py` judge the first ones, and hands them all to `lists.py` or
`tables.py`.
"""

from crawlstream.seedfiles.reading import read_seeds

__all__ = ["read_seeds"]
