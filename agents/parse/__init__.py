"""Parsers that take bytes and return values. They know nothing of Kafka, asyncio or settings.

`reading.read_request` reads a response from start to end, and `reader.PageReader` decides whether that happens in the
worker or in a child process. `content` makes Markdown and metadata, `files` reads PDF and DOCX, `obstacles` labels
pages that are not the content, and `rules` applies a job's extraction rules. `robots` reads robots.txt, and `sitemaps`
reads sitemaps and feeds.
"""
