"""The real command, which signals itself at one step of its second file: faulty_follower SIGNAL STEP ARGUMENT..."""

import os
import signal
import sys

from crawlstream.cli import main
from crawlstream.export import member
from crawlstream.export.folder import Folder
from crawlstream.export.part import Part

# The step is just before this call.
STEPS = {
    "writing": (Part, "add"),
    "sealed": (member, "commit_bookmarks"),
    "committed": (Folder, "publish"),
    "published": (Part, "__init__"),
}

number, (owner, name) = signal.Signals[sys.argv.pop(1)], STEPS[sys.argv.pop(1)]
real, new_token, tokens = getattr(owner, name), Folder.new_token, []


def noting(folder):
    tokens.append(new_token(folder))
    return tokens[-1]


def failing(*arguments):
    if len(tokens) == 2 and (name != "add" or arguments[0].count == 3):
        setattr(owner, name, real)
        print("The fault is now.", flush=True)
        os.kill(os.getpid(), number)
    return real(*arguments)


Folder.new_token = noting
setattr(owner, name, failing)
main()
