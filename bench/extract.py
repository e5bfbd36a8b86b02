"""The CPU time that typical rules take for a page, with its parse: `python -m bench.extract FOLDER_OF_HTML`."""

import json
import sys
import time
from pathlib import Path

import psutil

from crawlstream.agents.parse.reader import PageReader
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.rules import read_fields

URL = "http://site.test/page"
HTML_RULES = {
    "five CSS fields": {
        "title": "title",
        "heading": "h1, h2",
        "lead": "p",
        "next": {"css": "a[accesskey=n]@href", "steps": ["url"]},
        "parts": {"css": "h3", "many": True},
    },
    "two XPath fields": {"title": {"xpath": "//title"}, "heading": {"xpath": "//h2"}},
    "markdown": {"article": "@markdown"},
    "language": {"language": "@language"},
}
ITEMS = {
    "items": {
        "jmespath": "data",
        "fields": {"id": "id", "name": "name", "price": {"jmespath": "price", "steps": ["number"]}},
    }
}


def child_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def measure(name, fields, bodies, kind):
    reader = PageReader(JobOptions(extract=read_fields(fields), keep=(), follow_links=False))
    requests = [reader.request(URL, 200, {"content-type": kind}, body) for body in bodies]
    reader.read(requests[0])  # loads the libraries
    own, child = time.process_time(), child_seconds()
    pages = [reader.read(request) for request in requests]
    own, child, scale = time.process_time() - own, child_seconds() - child, 1000 / len(pages)
    failed = sum(bool(page.errors) for page in pages)
    print(
        f"{name}: {own * scale:.2f} ms in the worker, {child * scale:.2f} ms in its child, {failed} pages with errors"
    )


def main(folder):
    pages = [path.read_bytes() for path in sorted(Path(folder).rglob("*.html"))]
    print(f"{len(pages):,} pages of {sum(map(len, pages)) // len(pages):,} bytes on average")
    answer = json.dumps({"data": [{"id": n, "name": f"Item {n}", "price": f"{n}.50"} for n in range(100)]}).encode()
    measure("100 JSON items of three fields", ITEMS, [answer] * 1000, "application/json")
    for name, fields in HTML_RULES.items():
        measure(name, fields, pages, "text/html")


if __name__ == "__main__":
    main(sys.argv[1])
