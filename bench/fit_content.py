"""Fits the weights by which the main content is chosen, and writes agents/parse/content/weights.json.

Usage: python -m bench.fit_content [--data FOLDER]

It reads the real pages that bench/documents.py does not hold out, and every 47th page of the manuals. A block's label
is the share of its runs of words that are in the page's true text.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.documents import MANUALS, REAL_PAGES, is_held_out, manual_pages, read_pages
from crawlstream.agents.parse.content import features, model
from crawlstream.agents.parse.content.cleaning import remove_unseen
from crawlstream.agents.parse.content.main_content import measure_page
from crawlstream.agents.parse.content.page_type import PageType, declared_type
from crawlstream.agents.parse.dom import parse_html

PENALTY = 1.1  # on the square of each weight; a page's blocks weigh about 1 in all
ARTICLE_WEIGHT = 2  # of a page of the set `articles`, whose labels are the more exact
NEWTON_STEPS = 6
RUN_WORDS = 4
MANUAL_STEP = 47


class Example(NamedTuple):
    """One page: its boxes and blocks, and each block's label and weight."""

    boxes: list
    blocks: list
    labels: list
    weights: list
    page_type: PageType


def split_words(text):
    return re.findall(r"\w+", text.lower())


def runs(words, size):
    return list(zip(*(words[start:] for start in range(size)), strict=False))


def label(row):
    tree = parse_html(row["html"])
    page_type = declared_type(tree)
    body = tree.select_one("body")
    remove_unseen(body)
    boxes = measure_page(body)
    blocks = [box for box in boxes if box.text]
    truth = split_words(row["text"])
    true_runs = {run for size in range(1, RUN_WORDS + 1) for run in runs(truth, size)}
    true_lines = {tuple(split_words(line)) for line in row["text"].splitlines()}
    texts = [tuple(split_words(block.text)) for block in blocks]
    labels = []
    for words in texts:
        own = runs(words, min(len(words), RUN_WORDS))
        labels.append(sum(run in true_runs for run in own) / max(len(own), 1))
    # A word or two are found in any text. They count if they are a line of it, or stand beside what is.
    for number, words in enumerate(texts):
        if len(words) < RUN_WORDS and words not in true_lines:
            labels[number] *= max(labels[max(number - 1, 0) : number] or [0])
    # Of a text that the page repeats more often than the truth does, each copy is content only in part.
    copies = Counter(texts)
    joined_truth = " ".join(truth)
    for number, words in enumerate(texts):
        if copies[words] > 1 and labels[number]:
            labels[number] *= min(max(joined_truth.count(" ".join(words[:12])), 1) / copies[words], 1)
    page_weight = ARTICLE_WEIGHT if row["set"] == "articles" else 1
    found = sum(len(words) * share for words, share in zip(texts, labels, strict=True))
    if found < len(truth) * 0.3:  # the content is not in the HTML
        return None
    weights = [page_weight * (len(words) + 1) / (len(truth) + 100) for words in texts]
    return Example(boxes, blocks, labels, weights, page_type) if blocks else None


def manual_examples():
    pages = [page for name in MANUALS for page in manual_pages(name, MANUAL_STEP)]
    rows = [{"set": "manuals", "html": html, "text": content.to_text()} for _, html, content in pages]
    return [label(row) for row in rows if len(row["html"]) < 150_000]


def fit(examples, rows, sizes):
    """Weighted logistic regression by Newton's method. Returns each feature's weights, by its name."""
    values = np.array([row for page in rows for row in page])
    offsets = np.cumsum([0, *sizes.values()])
    design = np.zeros((len(values), offsets[-1] + len(model.HINT_FEATURES)), np.float32)
    np.put_along_axis(design, values + offsets[:-1], 1, axis=1)
    contexts = [block.context.to_bytes(16, "little") for example in examples for block in example.blocks]
    bits = np.unpackbits(np.frombuffer(b"".join(contexts), np.uint8).reshape(-1, 16), axis=1, bitorder="little")
    design[:, offsets[-1] :] = bits[:, : len(model.HINT_FEATURES)]
    labels = np.concatenate([example.labels for example in examples]).astype(np.float32)
    importance = np.concatenate([example.weights for example in examples]).astype(np.float32)
    weights = np.zeros(design.shape[1], np.float32)
    for _ in range(NEWTON_STEPS):
        probability = 1 / (1 + np.exp(-design @ weights))
        gradient = design.T @ (importance * (probability - labels)) + PENALTY * weights
        scaled = design * np.sqrt(importance * probability * (1 - probability))[:, None]
        weights -= np.linalg.solve(scaled.T @ scaled + PENALTY * np.eye(len(weights)), gradient)
    rounded = [round(float(weight), 2) for weight in weights]
    tables = {name: rounded[start : start + size] for (name, size), start in zip(sizes.items(), offsets, strict=False)}
    return tables | {name: [weight] for name, weight in zip(model.HINT_FEATURES, rounded[offsets[-1] :], strict=True)}


def fit_passes(examples):
    first_rows = [features.first_pass(example.boxes, example.blocks) for example in examples]
    first = fit(examples, first_rows, features.FIRST_PASS)
    first_pass = model.Pass(first, features.FIRST_PASS)
    second_rows = []
    for example, rows in zip(examples, first_rows, strict=True):
        first_pass.rate(example.blocks, rows)
        more = features.second_pass(example.boxes, example.blocks, example.page_type)
        second_rows.append([before + after for before, after in zip(rows, more, strict=True)])
    return {"first pass": first, "second pass": fit(examples, second_rows, features.FIRST_PASS | features.SECOND_PASS)}


def write(passes):
    """One line for each feature."""
    sections = []
    for title, tables in passes.items():
        lines = ",\n".join(f'    "{name}": {json.dumps(weights)}' for name, weights in tables.items())
        sections.append(f'  "{title}": {{\n{lines}\n  }}')
    model.WEIGHTS.write_text("{\n" + ",\n".join(sections) + "\n}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=REAL_PAGES, metavar="FOLDER")
    rows = read_pages(parser.parse_args().data / "pages.jsonl.xz")
    examples = [label(row) for number, row in enumerate(rows) if not is_held_out(number)]
    write(fit_passes([example for example in examples + manual_examples() if example]))


if __name__ == "__main__":
    main()
