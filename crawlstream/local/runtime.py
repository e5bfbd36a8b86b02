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
_JARS = (f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36")
_LEAST_JAVA = 17
_DOWNLOADED_JAVA = 21


@dataclass(frozen=True)
class Runtime:
    """A Java that can run Kafka, and Kafka's class path."""

    java: Path
    jars: tuple[Path, ...]

    @property
    def classpath(self) -> str:
        return os.pathsep.join(map(str, self.jars))


def find_runtime() -> Runtime:
    """Find Java and Kafka, and download whichever is missing. With both at hand it touches no network."""
    jars = cached(
        f"kafka-{KAFKA_VERSION}", lambda folder: download_jars(f"Apache Kafka {KAFKA_VERSION}", _JARS, folder)
    )
    java = installed_java() or _downloaded_java()
    return Runtime(java, tuple(sorted(jars.glob("*.jar"))))


def installed_java() -> Path | None:
    """The first Java that is new enough, in JAVA_HOME and then along PATH."""
    home = os.environ.get("JAVA_HOME")
    for folder in ([os.path.join(home, "bin")] if home else []) + os.get_exec_path():
        found = shutil.which("java", path=folder)
        if found and _major_version(Path(found)) >= _LEAST_JAVA:
            return Path(found).absolute()
    return None


def java_environment() -> dict[str, str]:
    """This process's environment, without the variables through which options meant for other JVMs would reach ours."""
    foreign = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
    # Java decodes file names by the locale, and cannot open a path outside ASCII in the plain C locale.
    return {name: value for name, value in os.environ.items() if name not in foreign} | {"LC_ALL": "C.UTF-8"}


def _downloaded_java() -> Path:
    prefix = cached(
        f"openjdk-{_DOWNLOADED_JAVA}",
        lambda folder: download_program(f"OpenJDK {_DOWNLOADED_JAVA}", f"openjdk {_DOWNLOADED_JAVA}.*", folder),
    )
    java = prefix / "bin" / "java"
    if _major_version(java) < _LEAST_JAVA:
        raise CrawlstreamError(
            f"The downloaded Java, {java}, does not run on this machine. "
            f"Install Java {_LEAST_JAVA} or later, and put it on PATH or in JAVA_HOME."
        )
    return java


def _major_version(java: Path) -> int:
    """0 for what does not run, such as the placeholder that macOS has in /usr/bin. Java 8 calls itself 1.8."""
    try:
        result = subprocess.run(
            [java, "-version"], env=java_environment(), stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return 0
    match = re.search(rb'version "(\d+)', result.stderr + result.stdout)
    return int(match[1]) if match and result.returncode == 0 else 0
