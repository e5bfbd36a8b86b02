"""Crawls the sites that are given on a running cluster, and prints each page as it arrives.

Run: python examples/with_client.py https://example.com/
"""

import sys

import crawlstream

with crawlstream.Client() as client:  # CRAWLSTREAM_BROKERS and CRAWLSTREAM_PREFIX say where
    job = client.submit(sys.argv[1:], max_pages=100, delay=0.5, keep="text,links")
    for page in job.pages():
        print(page.status, page.url, repr(page.title))  # repr, since a title can hold terminal escapes
    for missed in job.unfetched():
        print(missed.reason, repr(missed.url))
    status = job.status()
    print(f"{status.job}: {status.state}, {status.pages} pages, {status.unfetched} unfetched")
