"""Two things that are prepared once and cached, so that Kafka starts in less than half the time.

One is a formatted data folder, which saves a run of Kafka's storage tool. The other is an archive of parsed classes.
"""

import base64
import contextlib
import hashlib
import os
import shutil
import signal
import sys
import uuid
from pathlib import Path

from crawlstream.local.cache import cache_folder, cached
from crawlstream.local.node import KafkaNode, free_ports
from crawlstream.local.properties import single_node
from crawlstream.local.runtime import KAFKA_VERSION, Runtime
from crawlstream.schemas.errors import CrawlstreamError

_ARCHIVE_FILE = "classes.jsa"


def new_id(prefix: str = "A") -> str:
    """A random UUID as Kafka spells it, starting with `prefix`. Kafka allows no dash in front."""
    return prefix + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[len(prefix) : 22]


def create_storage(runtime: Runtime, data: Path, cluster_id: str, node_id: int = 1) -> None:
    """Copy storage that Kafka formatted once, and give it its own identity. `data` appears whole or not at all."""

    def format_storage(folder: Path) -> None:
        node = KafkaNode(folder, folder / "format.log", "256m")
        node.configure(single_node(*free_ports(2)))
        node.format(runtime, new_id())

    template = cached(f"kafka-{KAFKA_VERSION}-storage", format_storage) / "data"
    draft = data.with_name(f"{data.name}.new")
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(template, draft)
    identity = f"version=1\nnode.id={node_id}\ncluster.id={cluster_id}\ndirectory.id={new_id()}\n"
    (draft / "meta.properties").write_text(identity)
    draft.rename(data)


def class_archive_options(runtime: Runtime) -> list[str]:
    """JVM options that load Kafka's classes ready-parsed (class data sharing), or none if this Java cannot."""
    java = runtime.java.resolve()
    name_prefix = f"kafka-{KAFKA_VERSION}-classes-{_digest(java)}"
    # The JVM ignores an archive once Java or a jar has been replaced.
    modified_times = [(path, int(path.stat().st_mtime)) for path in (java, *runtime.jars)]
    name = f"{name_prefix}-{_digest(modified_times)}"

    def fill(folder: Path) -> None:
        for outdated in cache_folder().glob(f"{name_prefix}-*/"):
            if outdated != folder:
                shutil.rmtree(outdated, ignore_errors=True)
        _record_classes(runtime, folder)

    with contextlib.suppress(CrawlstreamError):  # a cache that is read-only still serves its jars
        archive = cached(name, fill) / _ARCHIVE_FILE
        if archive.exists():
            return [f"-XX:SharedArchiveFile={archive}"]
    return []


def _record_classes(runtime: Runtime, folder: Path) -> None:
    """Start and stop a throwaway Kafka, whose JVM writes the classes that it loaded to an archive in `folder`."""
    print("Preparing Kafka for quick starts. This happens once.", file=sys.stderr, flush=True)
    trial = folder / "trial"
    node = KafkaNode(trial, folder / "trial.log", "512m")
    node.configure(single_node(*free_ports(2)))
    create_storage(runtime, node.data, new_id())
    try:
        node.launch(runtime, jvm_options=[f"-XX:ArchiveClassesAtExit={trial / _ARCHIVE_FILE}"])
        # A failure leaves the entry with no archive, so it is not tried again. If Kafka cannot start at all, the real
        # start reports that.
        with contextlib.suppress(CrawlstreamError, FileNotFoundError):
            node.wait_ready(timeout=120)
            node.stop(grace=120)
            if node.exit_status == 128 + signal.SIGTERM:
                (trial / _ARCHIVE_FILE).rename(folder / _ARCHIVE_FILE)
    finally:
        node.kill()
        shutil.rmtree(trial, ignore_errors=True)


def _digest(value: object) -> str:
    return hashlib.sha256(os.fsencode(repr(value))).hexdigest()[:8]
