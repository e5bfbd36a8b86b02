"""The programs that the integration tests run. Each is downloaded once, to crawlstream's cache folder.

Run as a module, it downloads them all.
"""

import subprocess
import venv
from pathlib import Path

from crawlstream.local.cache import cached
from crawlstream.local.downloads import download_jars, download_program
from crawlstream.local.runtime import KAFKA_VERSION

SPARK_VERSION = "4.1.4"
OPENSEARCH_VERSION = "3.5.0"
SEAWEEDFS_VERSION = "4.18"
PYWB_VERSION = "2.10.0"
DJANGO_VERSION = "5.2.20"


def spark_python() -> Path:
    return _python_environment("pyspark", SPARK_VERSION) / "python"


def spark_connector() -> list[Path]:
    coordinates = [f"org.apache.spark:spark-sql-kafka-0-10_2.13:{SPARK_VERSION}"]
    return _jars(f"spark-kafka-{SPARK_VERSION}", coordinates)


def kafka_connect() -> list[Path]:
    """Connect is a part of Kafka that the local broker does not need. This is the same version."""
    coordinates = [f"org.apache.kafka:connect-{part}:{KAFKA_VERSION}" for part in ("runtime", "file")]
    return _jars(f"kafka-connect-{KAFKA_VERSION}", [*coordinates, "org.slf4j:slf4j-simple:1.7.36"])


def opensearch() -> Path:
    """The folder of its conda environment."""
    return _conda_environment("opensearch", OPENSEARCH_VERSION)


def seaweedfs() -> Path:
    return _conda_environment("seaweedfs", SEAWEEDFS_VERSION) / "bin" / "weed"


def pywb() -> Path:
    """The folder of its commands. It is under the GPL, so it is only ever run, and never imported."""
    return _python_environment("pywb", PYWB_VERSION)


def django_python() -> Path:
    return _python_environment("django", DJANGO_VERSION) / "python"


def _python_environment(package, version) -> Path:
    def install(folder):
        venv.create(folder, with_pip=True)
        pip = [folder / "bin" / "python", "-m", "pip", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", f"{package}=={version}"], check=True)

    return cached(f"{package}-{version}", install) / "bin"


def _conda_environment(package, version) -> Path:
    return cached(f"{package}-{version}", lambda folder: download_program(package, f"{package} =={version}", folder))


def _jars(name, coordinates) -> list[Path]:
    return sorted(cached(name, lambda folder: download_jars(name, coordinates, folder)).glob("*.jar"))


if __name__ == "__main__":
    for tool in (seaweedfs, pywb, kafka_connect, spark_python, spark_connector, opensearch, django_python):
        tool()
