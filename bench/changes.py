"""Scores how --track tells change from noise, in this process: python -m bench.changes [FOLDER]

FOLDER has pairs.jsonl.xz, with pages `before` and `after` and whether they `changed`, and pages.jsonl.xz, with each
page's `html` and the `text` of its main content. Every third site of the pairs, and every third page, is held out.
"""

import argparse
import json
import lzma
import random
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

from crawlstream.agents.parse.dom import parse_html
from crawlstream.agents.parse.reading import read_request
from crawlstream.agents.parse.request import ReadOptions, ReadRequest
from crawlstream.agents.parse.text import mark_line_breaks, page_text
from crawlstream.agents.policies.changes.compare import Version, has_changed

_HEADERS = {"content-type": "text/html; charset=utf-8"}
_EDITED = {"word": r"\b[^\W\d]{4,}\b", "number": r"\d+"}
_TRIES = 200


def read(html):
    options = ReadOptions(markdown=True, track=True)
    return read_request(ReadRequest("http://site.test/page", 200, _HEADERS, html.encode(), options))


def version(document):
    return Version(document.title, document.markdown or "", document.context)


def rows_of(path):
    with lzma.open(path) as file:
        return [json.loads(line) for line in file]


def score_pairs(rows):
    """A page that says `noindex` is deleted, and so is never updated."""
    sites = sorted({row["document"].split("/")[0] for row in rows})
    scores = defaultdict(Counter)
    for row in rows:
        counts = scores["held out" if row["document"].split("/")[0] in sites[::3] else "tuned on"]
        before = read(row["before"])
        after = read(row["after"])
        is_compared = "noindex" not in before.robots + after.robots and not after.is_outage
        updated = is_compared and has_changed(version(before), version(after))
        if row["changed"]:
            counts["found" if updated else "missed"] += 1
        else:
            counts["false alarms" if updated else "quiet"] += 1
            counts["false alarms of an exact comparison"] += is_compared and version(before)[:2] != version(after)[:2]
    return scores


def visible_text(html):
    tree = parse_html(html)
    mark_line_breaks(tree)
    return page_text(tree)


def edited(row, markdown, pattern, chance):
    """The page with one word or number changed, in a passage that its true content and its Markdown both have."""
    matches = list(re.finditer(pattern, row["text"]))
    for match in chance.sample(matches, min(len(matches), _TRIES)):
        before = row["text"][max(match.start() - 10, 0) : match.start()].rpartition("\n")[2]
        after = row["text"][match.end() : match.end() + 10].partition("\n")[0]
        passage = before + match[0] + after
        if markdown.count(passage) == 1 and row["html"].count(passage) == 1:
            other = str(int(match[0]) + 1) if match[0].isdecimal() else f"un{match[0]}"
            html = row["html"].replace(passage, before + other + after)
            if visible_text(html) != visible_text(row["html"]):  # the passage may have been in a script
                return html
    return None


def score_edits(rows):
    scores = defaultdict(Counter)
    for number, row in enumerate(rows):
        counts = scores["tuned on" if number % 3 else "held out"]
        document = read(row["html"])
        before = version(document)
        counts["pages"] += 1
        counts["taken for outages"] += document.is_outage
        for kind, pattern in _EDITED.items():
            if html := edited(row, before.markdown, pattern, random.Random(number)):
                is_found = has_changed(before, version(read(html)))
                counts[f"{kind} {'found' if is_found else 'missed'}"] += 1
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/real-pages"))
    folder = parser.parse_args().folder
    for name, score in (("pairs", score_pairs), ("pages", score_edits)):
        start = time.process_time()
        for part, counts in sorted(score(rows_of(folder / f"{name}.jsonl.xz")).items()):
            print(f"{name}, {part}: {dict(sorted(counts.items()))}")
        print(f"{name}: {time.process_time() - start:.0f} s of CPU")


if __name__ == "__main__":
    main()
