"""Applies extraction rules to pages that are stored, with no request.

`files.py` reads page records from a file of any format, `extractor.py` gives each its fields, and `report.py` sums up.
"""
