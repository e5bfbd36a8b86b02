"""Turns a page into a clean document: its main content as Markdown, its metadata, and its chunks."""
