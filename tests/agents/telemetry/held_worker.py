"""A real worker with no OpenTelemetry to import, which files in FOLDER hold up: held_worker.py FOLDER"""

import asyncio
import sys
import time
from pathlib import Path

sys.modules["opentelemetry"] = None

from crawlstream.cli import main  # noqa: E402
from crawlstream.streams.claim import Claim  # noqa: E402
from crawlstream.streams.ownership import PartitionOwner  # noqa: E402

folder, commit, restore = Path(sys.argv[1]), Claim.commit, PartitionOwner.restore


async def held_commit(self, records, changes):
    while (folder / "hold-commits").exists():
        await asyncio.sleep(0.02)
    return await commit(self, records, changes)


def stepped_restore(self, table, batch):
    """Stops the whole event loop before each batch, until it is given a step."""
    while (folder / "hold-restore").exists() and not (folder / "step").exists():
        time.sleep(0.02)
    (folder / "step").unlink(missing_ok=True)
    restore(self, table, batch)


Claim.commit, PartitionOwner.restore = held_commit, stepped_restore
sys.argv[1:] = ["worker"]
main()
