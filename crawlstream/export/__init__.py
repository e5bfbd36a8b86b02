"""Writes the output topics to files.

`once.py` exports what a topic holds now, and `follow.py` goes on into rolling files as the topic grows. `formats.py`
chooses the writer for a file, and `items.py` writes a table of the pages' fields in place of the records.
`documents.py` writes a folder of Markdown files.
"""
