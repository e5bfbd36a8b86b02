"""The CPU time that typical rules take for a page: `python -m bench.extract FOLDER_OF_HTML`."""

import json
import sys
import time
from pathlib import Path

import psutil

from crawlstream.agents.parse.document import read_document
from crawlstream.agents.parse.rules.extractor import Extractor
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
    extractor, headers = Extractor(read_fields(fields), ()), {"content-type": kind}
    pages = [read_document(URL, headers, body, token="bot", want_text=False, want_link_text=False) for body in bodies]
    extractor.apply(URL, 200, headers, pages[0], want_link_text=True)  # loads the libraries
    own, child = time.process_time(), child_seconds()
    for page in pages:
        extractor.apply(URL, 200, headers, page, want_link_text=True)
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
