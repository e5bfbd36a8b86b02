"""docs/tutorial.md, with its own commands, as a newcomer would run them."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.export.samples import csv_rows
from tests.support.processes import ROOT, Process, environment


def test_from_the_shop_to_a_table_of_its_products(tmp_path):
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs" / "tutorial.md").read_text())
    assert " ".join(kind for kind, _ in blocks) == "sh toml sh json sh sh text html sh text sh text"
    serve, job, trial, fields, crawl, check, missed, markup, mend, mended, query, answer = (text for _, text in blocks)
    assert job == (ROOT / "examples" / "shop" / "job.toml").read_text()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    variables = environment() | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def shell(commands):
        command = ["sh", "-e", "-c", commands.replace("http://127.0.0.1:8000/", origin)]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        return done

    with Process([sys.executable, *shlex.split(serve.replace("8000", "0"))[1:]], tmp_path / "shop.log") as shop:
        origin = shop.wait_for(r"The shop is at (\S+)\n")[1]
        assert json.loads(shell(trial).stdout) == json.loads(fields)
        assert "46 pages in pages.jsonl" in shell(crawl).stderr

    assert shell(check).stderr.endswith(missed)
    unpriced = [row for row in csv_rows(tmp_path / "products.csv") if not row["price"]]
    assert len(unpriced) == 5 and all("sale" in json.loads(row["tags"]) for row in unpriced)
    pages = {page["url"]: page for page in map(json.loads, (tmp_path / "pages.jsonl").read_bytes().splitlines())}
    assert markup.strip() in pages[origin + "product/7"]["body"]
    assert shell(mend).stderr.endswith(mended)
    assert shell(query).stdout == answer

    table = pq.read_table(tmp_path / "products.parquet")
    assert (table.schema.field("price").type, table.schema.field("tags").type) == (pa.float64(), pa.list_(pa.string()))
    products = {row.pop("sku"): row for row in table.drop_columns("fetched_at").to_pylist()}
    assert sorted(products) == [f"S-{number:03}" for number in range(1, 37)]
    assert sum(row["price"] for row in products.values()) == 6 * 512 - 5  # 12 goods in 3 sizes, and 5 a dollar off
    assert products["S-036"]["price"] == 1260
    cream = {"name": "Café crème, 100 g", "category": "Coffee", "price": 7.5, "tags": ["loose"]}
    assert products["S-022"] == {"url": origin + "product/22"} | cream
