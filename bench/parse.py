"""CPU time that reading a page takes, on Debian's PostgreSQL and Python manuals.

Usage: python bench/parse.py [--rounds N] [FOLDER...]
"""

import argparse
from pathlib import Path
from time import process_time

from crawlstream.agents.parse.reading import read_request
from crawlstream.agents.parse.request import ReadOptions, ReadRequest

CORPORA = ["/usr/share/doc/postgresql-doc-15/html", "/usr/share/doc/python3.11/html"]
MODES = {"links only": False, "text and link text": True}
HEADERS = {"content-type": "text/html"}


def measure(pages, host, wanted):
    options = ReadOptions("crawlstream", text=wanted, link_text=wanted)
    start = process_time()
    for path, body in pages:
        document = read_request(ReadRequest(f"http://{host}/{path}", 200, HEADERS, body, options))
        if document.errors:
            raise SystemExit(f"{path}: {document.errors[0]}")
    return (process_time() - start) / len(pages) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", default=CORPORA, metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=3, help="the best round is printed")
    arguments = parser.parse_args()
    for folder in map(Path, arguments.folders):
        pages = [(file.relative_to(folder).as_posix(), file.read_bytes()) for file in sorted(folder.rglob("*.html"))]
        if not pages:
            raise SystemExit(f"no HTML files in {folder}")
        print(f"{folder}: {len(pages)} pages, {sum(len(body) for _, body in pages) / len(pages) / 1000:.0f} KB each")
        for mode, wanted in MODES.items():
            # A new host each round, so that no round finds the links of the one before in a cache.
            best = min(measure(pages, f"{wanted:d}-{n}.example", wanted) for n in range(arguments.rounds))
            print(f"  {mode:20}{best:8.0f} µs a page")


if __name__ == "__main__":
    main()
