"""The `diff` of a change."""

import difflib


def unified_diff(before: str, after: str) -> str:
    """Empty if they are equal. It runs in a worker's thread, with no limit on its time."""
    lines = difflib.unified_diff(before.split("\n"), after.split("\n"), "before", "after", lineterm="")
    return "".join(f"{line}\n" for line in lines)
