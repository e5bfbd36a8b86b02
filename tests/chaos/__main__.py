"""The long form of the fault harness: python -m tests.chaos [--runs N] [--seed N] [--only NAME,NAME]

A seed picks the scenario, the site and the faults. The timing of real processes still varies.
"""

import argparse
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from crawlstream.local.broker import LocalBroker
from tests.chaos.scenarios import SCENARIOS, play

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=50)
parser.add_argument("--seed", type=int, default=0, help="of the first run")
parser.add_argument("--only", type=lambda names: names.split(","), default=list(SCENARIOS))
arguments = parser.parse_args()
if unknown := set(arguments.only) - set(SCENARIOS):
    parser.error(f"no scenario {unknown.pop()}; there are {', '.join(SCENARIOS)}")

failed = 0
with tempfile.TemporaryDirectory() as state, LocalBroker(Path(state)) as broker:
    for seed in range(arguments.seed, arguments.seed + arguments.runs):
        name = arguments.only[seed % len(arguments.only)]
        folder, started = Path(tempfile.mkdtemp(prefix=f"chaos-{seed}-")), time.monotonic()
        try:
            found, world = play(SCENARIOS[name], seed, folder, broker)
            repeats = world.web.count() - len({(request.url, request.status) for request in world.web.log})
            facts = f"{len(world.result.pages)} pages, {len(world.faults)} faults, {repeats} repeated requests"
        except Exception:
            found, facts = [traceback.format_exc()], "not played to its end"
        print(f"seed {seed} {name}: {'FAILED' if found else 'ok'}, {facts}, {time.monotonic() - started:.0f} s")
        if found:
            failed += 1
            print(*found[:10], f"The logs are in {folder}", sep="\n")
        else:
            shutil.rmtree(folder)
        sys.stdout.flush()
print(f"{arguments.runs - failed} of {arguments.runs} runs had no violation")
sys.exit(bool(failed))
