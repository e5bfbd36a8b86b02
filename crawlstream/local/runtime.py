"""What Kafka runs on: its jars and a Java, found on this machine or downloaded once."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from crawlstream.local.cache import cached
from crawlstream.local.downloads import download_jars, download_program
from crawlstream.schemas.errors import CrawlstreamError

# Not 4.3.2 or 4.4.0: restarted after a kill, they can leave a commit half written for good (KAFKA-20734).
KAFKA_VERSION = "4.1.2"
_MAVEN_COORDINATES = (f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36")
_MIN_JAVA_VERSION = 17
_DOWNLOADED_JAVA_VERSION = 21
_JVM_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")


@dataclass(frozen=True)
class Runtime:
    """A Java that can run Kafka, and Kafka's class path."""

    java: Path
    jars: tuple[Path, ...]

    @property
    def classpath(self) -> str:
        return os.pathsep.join(map(str, self.jars))


def find_runtime() -> Runtime:
    """Find Java and Kafka, and download whichever is missing. When both are present, it makes no request."""
    jar_folder = cached(f"kafka-{KAFKA_VERSION}", _download_kafka)
    java = installed_java() or _cached_java()
    return Runtime(java, tuple(sorted(jar_folder.glob("*.jar"))))


def installed_java() -> Path | None:
    """The first Java that is new enough, in JAVA_HOME and then along PATH."""
    folders = os.get_exec_path()
    if java_home := os.environ.get("JAVA_HOME"):
        folders.insert(0, os.path.join(java_home, "bin"))
    for folder in folders:
        found = shutil.which("java", path=folder)
        if found and _major_version(Path(found)) >= _MIN_JAVA_VERSION:
            return Path(found).absolute()
    return None


def java_environment() -> dict[str, str]:
    """This process's environment, without the variables through which options meant for other JVMs would reach ours."""
    environment = {name: value for name, value in os.environ.items() if name not in _JVM_OPTION_VARIABLES}
    # Java decodes file names by the locale, and cannot open a path outside ASCII in the plain C locale.
    environment["LC_ALL"] = "C.UTF-8"
    return environment


def _download_kafka(folder: Path) -> None:
    download_jars(f"Apache Kafka {KAFKA_VERSION}", _MAVEN_COORDINATES, folder)


def _download_java(folder: Path) -> None:
    download_program(f"OpenJDK {_DOWNLOADED_JAVA_VERSION}", f"openjdk {_DOWNLOADED_JAVA_VERSION}.*", folder)


def _cached_java() -> Path:
    """The Java in the cache folder, which is downloaded if it is missing."""
    java = cached(f"openjdk-{_DOWNLOADED_JAVA_VERSION}", _download_java) / "bin" / "java"
    if _major_version(java) < _MIN_JAVA_VERSION:
        raise CrawlstreamError(
            f"The downloaded Java, {java}, does not run on this machine. "
            f"Install Java {_MIN_JAVA_VERSION} or later, and put it on PATH or in JAVA_HOME."
        )
    return java


def _major_version(java: Path) -> int:
    """The first number of this Java's version, which is 1 for Java 8.

    It is 0 for a program that does not run, such as the placeholder that macOS has in /usr/bin.
    """
    try:
        result = subprocess.run(
            [java, "-version"], env=java_environment(), stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return 0
    match = re.search(rb'version "(\d+)', result.stderr + result.stdout)
    return int(match[1]) if match and result.returncode == 0 else 0
