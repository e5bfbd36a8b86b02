"""The last full response of each URL in a WARC file, to which a `revisit` record of that URL refers."""

import sqlite3
from typing import NamedTuple


class Capture(NamedTuple):
    """The WARC headers by which a `response` record is found again."""

    record_id: str
    date: str
    payload_digest: str


class CaptureIndex:
    """A mapping from job and URL to a `Capture`. It is in a temporary file, so memory does not grow with the export."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE captures (job, url, record_id, date, digest, PRIMARY KEY (job, url))")

    def put(self, job: str, url: str, capture: Capture) -> None:
        self._database.execute("INSERT OR REPLACE INTO captures VALUES (?, ?, ?, ?, ?)", (job, url, *capture))

    def get(self, job: str, url: str) -> Capture | None:
        query = "SELECT record_id, date, digest FROM captures WHERE job = ? AND url = ?"
        row = self._database.execute(query, (job, url)).fetchone()
        return Capture(*row) if row else None

    def close(self) -> None:
        self._database.close()
