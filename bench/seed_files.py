"""Seeds a CPU-second and peak memory of read_seeds, on generated files of each format.

Usage: python bench/seed_files.py [--seeds N] [FORMAT...]
"""

import argparse
import gzip
import multiprocessing
import resource
import sys
import tempfile
from pathlib import Path
from time import process_time

from crawlstream.seedfiles import read_seeds

URL = "https://www.site-{0}.example/articles/{0}?page=2"
FORMATS = {
    "txt": ("", URL),
    "txt.gz": ("", URL),
    "csv": ("id,url,name\n", "{0}," + URL + ",Shop {0}"),
    "quoted.csv": ("id,url,name\n", '{0},"' + URL + '","Shop {0}, Ltd"'),
    "jsonl": ("", '{{"url": "' + URL + '", "priority": 1, "meta": {{"id": {0}}}}}'),
}


def write(path, header, line, count):
    with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
        file.write(header)
        for start in range(0, count, 1000):
            file.write("\n".join(map(line.format, range(start, min(count, start + 1000)))) + "\n")


def refuse(number, cause):
    raise ValueError(f"line {number}: {cause}")


def measure(path):
    start = process_time()
    count = sum(1 for _ in read_seeds(path, refuse))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return count, process_time() - start, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("formats", nargs="*", default=list(FORMATS), metavar="FORMAT", help=", ".join(FORMATS))
    parser.add_argument("--seeds", type=int, default=10_000_000)
    arguments = parser.parse_args()
    if unknown := set(arguments.formats) - set(FORMATS):
        parser.error(f"no such format: {', '.join(unknown)}")
    for name in arguments.formats:
        # A new process for each, so that the peak is its own.
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            write(path := Path(folder, f"seeds.{name}"), *FORMATS[name], arguments.seeds)
            count, seconds, peak = pool.apply(measure, [path])
        if count != arguments.seeds:
            raise SystemExit(f"{name}: read {count:,} of {arguments.seeds:,} seeds")
        print(
            f"{name:12}{count:12,} seeds{count / seconds:12,.0f} a CPU-second{peak / 1e6:6.0f} MB at most", flush=True
        )


if __name__ == "__main__":
    main()
