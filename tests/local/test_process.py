import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlstream.local import process as module
from crawlstream.local.process import StateLock, is_locked, spawn, stop_process
from crawlstream.schemas.errors import CrawlstreamError
from tests.local.children import dies, python


@pytest.fixture(params=["this system's way", "the portable way"])
def death_signal(request, monkeypatch):
    if request.param == "the portable way":
        monkeypatch.setattr(module, "_HAS_PDEATHSIG", False)
    return module._HAS_PDEATHSIG


def test_the_pid_is_the_commands_own_and_leads_a_session(death_signal):
    code = "import os, sys; print(os.getpid(), os.getsid(0), os.environ['X'], sys.argv[1], repr(sys.stdin.read()))"
    child = spawn([sys.executable, "-c", code, "$X;`x`"], env={"X": "y"}, stdout=subprocess.PIPE)
    assert child.communicate()[0].decode() == f"{child.pid} {child.pid} y $X;`x` ''\n"


@pytest.mark.parametrize("frozen", [False, True])
def test_a_child_dies_with_a_killed_parent(death_signal, frozen):
    code = f"""
        from crawlstream.local import process
        process._HAS_PDEATHSIG = {death_signal}
        child = process.spawn(["sh", "-c", "echo $$; exec sleep 300"])
    """
    with python(code) as parent:
        child = int(parent.stdout.readline())
        if frozen:
            os.kill(child, signal.SIGSTOP)
    assert dies(child)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_child_is_stopped_by_a_signal_that_its_parent_ignores(death_signal, number):
    handler = signal.signal(number, signal.SIG_IGN)
    try:
        child = spawn(["sh", "-c", "echo; exec sleep 30"], stdout=subprocess.PIPE)
    finally:
        signal.signal(number, handler)
    with child:
        child.stdout.readline()
        child.send_signal(number)
        assert child.wait() == -number


def test_a_child_outlives_the_thread_that_started_it(death_signal):
    with ThreadPoolExecutor(1) as pool:
        child = pool.submit(spawn, ["sleep", "0.3"]).result()
    assert child.wait() == 0


@pytest.mark.parametrize(
    ("handler", "frozen", "grace", "status"),
    [
        ("lambda *_: sys.exit(7)", False, 60, 7),
        ("lambda *_: sys.exit(7)", True, 60, 7),
        ("signal.SIG_IGN", False, 0.1, -signal.SIGKILL),
    ],
)
def test_stopping_asks_first_and_then_kills(handler, frozen, grace, status):
    with python(f"import signal; signal.signal(signal.SIGTERM, {handler}); print()") as child:
        child.stdout.readline()
        if frozen:
            child.send_signal(signal.SIGSTOP)
        stop_process(child, grace)
        assert child.returncode == status
        stop_process(child, grace)


def test_a_lock_names_its_holder_and_is_free_once_that_is_killed(tmp_path):
    path = tmp_path / "state" / "lock"
    code = """
        from crawlstream.local.process import StateLock
        StateLock(Path(sys.argv[1]), "a worker").acquire()
        print()
    """
    with python(code, path) as holder:
        holder.stdout.readline()
        assert is_locked(path)
        with pytest.raises(CrawlstreamError, match=rf"{path.parent} is in use by a worker \(pid {holder.pid}\)"):
            StateLock(path, "a crawl").acquire(timeout=0)
        holder.kill()
        with StateLock(path, "a crawl"):
            assert is_locked(path)
    assert not is_locked(path)


@pytest.mark.parametrize("lock", ["file/lock", "file/below/lock"])
def test_a_state_folder_that_is_a_file_is_refused(tmp_path, lock):
    (tmp_path / "file").touch()
    with pytest.raises(CrawlstreamError, match=r"Cannot use the state folder .*file.*: Not a directory"):
        StateLock(tmp_path / lock, "a crawl").acquire()
