"""Decides whether two pages have the same content. docs/duplicates.md gives the rules and their measured accuracy.

An exact duplicate has the same digest. A near duplicate, such as `/story?from=home` beside `/story` with another
banner, is found in three steps:

1. shingles.py cuts the page's text into *shingles*, and markup.py reads its headings, links and boilerplate.
2. fingerprint.py hashes them into the page's `Fingerprint`.
3. similarity.py compares that with the `Sketch` that was stored of an earlier page.

tables/duplicates.py finds the earlier pages to compare with in the same domain, and shared/duplicates.py in others.
"""
