"""The real command, which signals itself at one step of its second file: faulty_follower SIGNAL STEP ARGUMENT..."""

import os
import signal
import sys

from crawlstream.cli import main
from crawlstream.export import member
from crawlstream.export.folder import OutputFolder
from crawlstream.export.part_file import PartFile

# The step is just before this call.
STEPS = {
    "writing": (PartFile, "add"),
    "sealed": (member, "commit_bookmarks"),
    "committed": (OutputFolder, "publish"),
    "published": (PartFile, "__init__"),
}

number, (owner, name) = signal.Signals[sys.argv.pop(1)], STEPS[sys.argv.pop(1)]
real, new_token, tokens = getattr(owner, name), OutputFolder.new_token, []


def noting(folder):
    tokens.append(new_token(folder))
    return tokens[-1]


def failing(*arguments):
    if len(tokens) == 2 and (name != "add" or arguments[0].count == 3):
        setattr(owner, name, real)
        print("The fault is now.", flush=True)
        os.kill(os.getpid(), number)
    return real(*arguments)


OutputFolder.new_token = noting
setattr(owner, name, failing)
main()
