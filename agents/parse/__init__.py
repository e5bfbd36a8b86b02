"""Parsers that take bytes and return values. They know nothing of Kafka, asyncio or settings.

`document.read_document` reads a page, with the help of the other modules here. `robots` reads robots.txt, `sitemaps`
reads sitemaps and feeds, and `rules` applies a job's extraction rules.
"""
