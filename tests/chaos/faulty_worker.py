"""A real worker or processor that goes wrong in a chosen way, once the file TRIGGER exists.

faulty_worker.py FAULT TRIGGER COMMAND...
"""

import os
import signal
import sys
import time
from pathlib import Path

import rocksdict

from crawlstream.cli import main
from crawlstream.streams import ownership
from crawlstream.streams.claim import Claim
from crawlstream.streams.faust_consumer import GroupThread
from crawlstream.streams.ownership import PartitionOwner
from crawlstream.streams.staged import StagedTable
from crawlstream.streams.writer import TransactionalWriter

fault, trigger = sys.argv[1], Path(sys.argv[2])
commit, send, apply = Claim.commit, TransactionalWriter._send, StagedTable.apply
restore, poll, store_options = PartitionOwner.restore, GroupThread._poll, ownership.store_options


def die():
    os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(60)


def due(records):
    """The trigger holds the name of a topic."""
    return trigger.exists() and any(record[0].endswith("." + trigger.read_text()) for record in records)


async def before_commit(self, records, changes):
    return die() if due(records) else await commit(self, records, changes)


def inside_transaction(self, records, changes, receipts):
    send(self, records, changes, receipts)
    if due(records):
        self._producer.flush()
        die()


async def before_rocksdb(self, records, changes):
    offsets = await commit(self, records, changes)
    return die() if due(records) else offsets


def between_tables(self, offset):
    apply(self, offset)
    if trigger.exists() and self.store._path.name.startswith(("seen", "state")):
        self.store._db.flush()
        die()


async def outputs_commit_first(self, records, changes):
    """A wrong order."""
    if not due(records):
        return await commit(self, records, changes)
    await commit(self, records, {})
    return die()


async def rocksdb_first(self, records, changes):
    """A wrong order."""
    if not due(records):
        return await commit(self, records, changes)
    for (topic, _), rows in changes.items():
        store = self.stores[topic.rpartition(".")[2].removesuffix("-changelog")]
        store.write(rows.items(), store.offset, synced=True)
        store._db.flush()
    return die()


def slow_recovery(self, table, batch):
    if not trigger.exists():
        print("Recovery is held", flush=True)
        return
    restore(self, table, batch)


async def wedged_loop(self, records, changes):
    while trigger.exists():
        time.sleep(1)
    return await commit(self, records, changes)


async def wedged_consumer(self):
    if trigger.exists():
        await self.thread_loop.create_future()
    return await poll(self)


def eager_flush(stores):
    """RocksDB then touches the disk within a short crawl."""
    options: rocksdict.Options = store_options(stores)
    options.set_write_buffer_size(64 * 1024)
    return options


setattr(
    *{
        "before_commit": (Claim, "commit", before_commit),
        "inside_transaction": (TransactionalWriter, "_send", inside_transaction),
        "before_rocksdb": (Claim, "commit", before_rocksdb),
        "between_tables": (StagedTable, "apply", between_tables),
        "outputs_commit_first": (Claim, "commit", outputs_commit_first),
        "rocksdb_first": (Claim, "commit", rocksdb_first),
        "slow_recovery": (PartitionOwner, "restore", slow_recovery),
        "wedged_loop": (Claim, "commit", wedged_loop),
        "wedged_consumer": (GroupThread, "_poll", wedged_consumer),
        "eager_flush": (ownership, "store_options", eager_flush),
    }[fault]
)
sys.argv[1:] = sys.argv[3:] or ["worker"]
main()
