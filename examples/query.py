"""Runs a DuckDB query over the Parquet files in the current folder, and prints its rows as JSON Lines.

Run: python examples/query.py examples/broken_links.sql
"""

import json
import sys
from pathlib import Path

import duckdb

result = duckdb.sql(Path(sys.argv[1]).read_text())
for row in result.fetchall():
    print(json.dumps(dict(zip(result.columns, row, strict=True))))
