"""Seed files as people save them: lists, tables and JSON Lines, judged by content and read as a stream."""

from crawlstream.seedfiles.reading import read_seeds

__all__ = ["read_seeds"]
