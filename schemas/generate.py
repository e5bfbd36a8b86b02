"""Writes the JSON Schema files from the typed records: `python -m crawlstream.schemas.generate`."""

import json
from pathlib import Path

import msgspec

from crawlstream.schemas import records

FOLDER = Path(__file__).with_name("json")
_TOPICS = {
    "seeds": records.Seed,
    "pages": records.Page,
    "links": records.Links,
    "unfetched": records.Unfetched,
    "events": records.Event,
}


def schema_files() -> dict[str, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{topic}.schema.json": json.dumps(dialect | msgspec.json.schema(record), indent=2) + "\n"
        for topic, record in _TOPICS.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in schema_files().items():
        (FOLDER / name).write_text(text)
