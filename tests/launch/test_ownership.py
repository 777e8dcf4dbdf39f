import os
import subprocess
import sys

import pytest

from compogen.store.ownership import LEASE_SECONDS, Ownership
from compogen.store.state import Status, run_status, write_status
from tests.helpers import a_run, create_folder

OWNER = """
import pathlib, sys
from compogen.store.ownership import Ownership
ownership = Ownership(pathlib.Path(sys.argv[1]))
print(ownership.take(), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def folder(tmp_path):
    return create_folder(tmp_path, a_run())


def contender(path):
    return subprocess.Popen(
        [sys.executable, "-c", OWNER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def age(path, seconds):
    os.utime(path, (path.stat().st_mtime - seconds,) * 2)


@pytest.mark.parametrize("reaped", [True, False], ids=["gone", "zombie"])
def test_a_dead_owner_on_this_host_is_seen_through_and_replaced_at_once(folder, reaped):
    heir = Ownership(folder.path)
    with contender(folder.path) as owner:
        assert owner.stdout.readline() == b"True\n"
        write_status(folder, Status("training", 7, rate=2.0, host=os.uname().nodename, pid=owner.pid))
        assert not heir.take()
        assert run_status(folder).rate == 2

        owner.kill()
        os.waitid(os.P_PID, owner.pid, os.WEXITED | (0 if reaped else os.WNOWAIT))
        status = run_status(folder)
        assert (status.state, status.cause, status.step, status.rate) == (
            "stopped",
            "its process died",
            0,
            None,
        )
        assert heir.take()
    heir.release()


def test_status_believes_another_host_for_as_long_as_its_heart_beats(folder):
    (folder.path / "owner.lock").write_text("anything")
    write_status(folder, Status("training", host="elsewhere", pid=2**22 + 1))
    assert run_status(folder).state == "training"
    age(folder.path / "owner.lock", LEASE_SECONDS)
    assert run_status(folder).state == "stopped"


def test_an_empty_marker_is_respected_only_while_its_owner_may_still_be_writing_it(folder):
    (folder.path / "owner.lock").touch()
    heir = Ownership(folder.path)
    assert not heir.take()
    age(folder.path / "owner.lock", LEASE_SECONDS + 1)
    assert heir.take()
    heir.release()


def test_a_replaced_owner_knows_it_at_once_and_leaves_the_new_one_alone(folder):
    old, new = Ownership(folder.path), Ownership(folder.path)
    assert old.take()
    assert not old.is_lost()
    (folder.path / "owner.lock").unlink()
    assert new.take()
    assert old.is_lost()
    old.release()
    assert not new.is_lost()
    new.release()
