"""Seed files as people save them: lists, tables, workbooks, JSON Lines and OPML, judged by content.

`reading.py` takes the lines of each file or sheet from `archives.py` and `lines.py`, has `layout.py` judge the first
ones, and hands them all to `lists.py`, `tables.py` or `opml.py`.
"""

from crawlstream.seedfiles.reading import read_seeds

__all__ = ["read_seeds"]
