"""Scores the Markdown of real pages and of Debian's PostgreSQL and Python manuals, and times it.

Usage: python -m bench.documents [--only pages|manuals] [--every N] [--data FOLDER] [--verbose]

The pages and their scorer are in ../shared/real-pages. Every third page is held out: the model is not fitted to it.
"""

import argparse
import json
import lzma
import re
import runpy
from collections import Counter
from pathlib import Path
from time import process_time

from markdown_it import MarkdownIt

from crawlstream.agents.parse.content.main_content import find_main_content
from crawlstream.agents.parse.content.markdown import write_markdown
from crawlstream.agents.parse.dom import parse_html

REAL_PAGES = Path(__file__).parents[2] / "shared" / "real-pages"
# Each manual's folder, the element with a page's content, and the navigation inside that element.
MANUALS = {
    "PostgreSQL": ("/usr/share/doc/postgresql-doc-15/html", "body", ".navheader, .navfooter"),
    "Python": ("/usr/share/doc/python3.11/html", '[role="main"]', ".headerlink"),
}


def read_pages(path):
    with lzma.open(path) as file:
        return [json.loads(line) for line in file]


def is_held_out(number):
    return number % 3 == 0


def convert(html):
    """The page's Markdown, and the CPU seconds that it took after parsing. URLs are left relative."""
    tree = parse_html(html)
    start = process_time()
    markdown = write_markdown(find_main_content(tree).element, lambda href: href.partition("#")[0] or "/")
    return markdown, process_time() - start


def score_pages(folder):
    score = runpy.run_path(str(folder / "run.py"))["score_pages"]
    rows = read_pages(folder / "pages.jsonl.xz")
    results = [convert(row["html"]) for row in rows]
    for name, held_out in (("fitted", False), ("held out", True)):
        numbers = [number for number in range(len(rows)) if is_held_out(number) == held_out]
        records = {place: {"markdown": results[number][0]} for place, number in enumerate(numbers)}
        figures = score([rows[number] for number in numbers], records)
        f1 = ", ".join(f"{kind} {value}" for kind, value in figures.items() if kind.startswith(("articles", "mixed")))
        print(f"F1 of {len(numbers)} pages, {name}: {f1}")
    print(f"{sum(seconds for _, seconds in results) / len(rows) * 1000:.2f} ms a page")


def manual_pages(name, every):
    """Each page's path and HTML, and the element with its content."""
    folder, content, navigation = MANUALS[name]
    for path in sorted(Path(folder).rglob("*.html"))[::every]:
        html = path.read_text()
        if element := parse_html(html).select_one(content):
            yield path, html, element.remove(navigation)


def words(text):
    return "".join(re.findall(r"[^\W_]", text))


def code(text):
    return text.replace("\xa0", " ").strip("\n").rstrip()


def score_manual(name, every, verbose):
    """Reads the Markdown back with a CommonMark parser, and looks there for each heading and block of code."""
    reader = MarkdownIt().disable("inline")
    wanted = Counter()
    lost = Counter()
    for path, html, content in manual_pages(name, every):
        tokens = reader.parse(convert(html)[0])
        titles = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
        found = {
            "headings": Counter(words(re.sub(r"\]\([^)]*\)", "", title)) for title in titles),
            "code blocks": Counter(code(token.content) for token in tokens if token.type == "fence"),
        }
        expected = {
            "headings": Counter(words(heading.text) for heading in content.select("h1, h2, h3, h4, h5, h6")),
            "code blocks": Counter(code(block.text) for block in content.select("pre")),
        }
        for kind, items in expected.items():
            missing = items - found[kind]
            wanted[kind] += items.total()
            lost[kind] += missing.total()
            if missing and verbose:
                print(f"{path.name} lost {kind}: {list(missing)!r:.150}")
    print(name + ":", ", ".join(f"{1 - lost[kind] / count:.1%} of {count} {kind}" for kind, count in wanted.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["pages", "manuals"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="read every Nth page of the manuals")
    parser.add_argument("--data", type=Path, default=REAL_PAGES, metavar="FOLDER")
    parser.add_argument("--verbose", action="store_true", help="print what the manuals lose")
    arguments = parser.parse_args()
    if arguments.only != "manuals":
        score_pages(arguments.data)
    if arguments.only != "pages":
        for name in MANUALS:
            score_manual(name, arguments.every, arguments.verbose)


if __name__ == "__main__":
    main()
