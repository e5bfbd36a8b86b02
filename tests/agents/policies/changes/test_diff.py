import random
import subprocess

import pytest

from crawlstream.agents.policies.changes import diff
from crawlstream.agents.policies.changes.diff import unified_diff

LINES = ["", "", "a", "b", "c\r", "--- before", "@@ -1 +1 @@", "\\ x", "d\u2028e\x0c", *map(str, range(20))]


def patched(folder, before, after):
    (folder / "text").write_bytes(before.encode())
    command = ["patch", "--binary", "--fuzz=0", "--force", "text"]
    done = subprocess.run(command, cwd=folder, input=unified_diff(before, after).encode(), capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"patching file text\n")
    return (folder / "text").read_bytes().decode()


def test_equal_texts_have_no_diff():
    assert unified_diff("a\nb", "a\nb") == ""


def test_distant_edits_get_a_hunk_each():
    before = "".join(f"{number}\n" for number in range(20))
    after = before.replace("0\n", "zero\n", 1).replace("18\n", "")
    assert unified_diff(before, after) == (
        "--- before\n+++ after\n@@ -1,4 +1,4 @@\n-0\n+zero\n 1\n 2\n 3\n@@ -16,5 +16,4 @@\n 15\n 16\n 17\n-18\n 19\n"
    )


@pytest.mark.parametrize(("before", "after"), [("", "a"), ("a\n", ""), ("a", "a\n"), ("a\n", "a"), ("a", "b")])
def test_patch_applies_it_at_the_ends_of_a_text(tmp_path, before, after):
    assert patched(tmp_path, before, after) == after


@pytest.mark.parametrize("budget", [0, 60, 10_000])
def test_patch_applies_it_whatever_the_bound_on_work(tmp_path, monkeypatch, budget):
    monkeypatch.setattr(diff, "_MAX_LINES_SEARCHED", budget)
    chance = random.Random(budget)
    for _ in range(30):
        old = chance.choices(LINES, k=chance.randrange(50))
        new = list(old)
        for _ in range(chance.randrange(5)):
            start = chance.randrange(len(new) + 1)
            new[start : start + chance.randrange(4)] = chance.choices(LINES, k=chance.randrange(4))
        new.insert(chance.randrange(len(new) + 1), "new")
        assert patched(tmp_path, "\n".join(old), "\n".join(new)) == "\n".join(new)


def test_edits_among_repeated_lines_stay_small():
    rows = "same\n" * 5000
    assert unified_diff(f"a\n{rows}b\n", f"c\n{rows}d\n").count("\n") == 14
