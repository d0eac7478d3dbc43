"""scripts/demo, on the programs under test."""

import os
import re
import signal
from pathlib import Path

import pytest

from support.paths import BUILD, ROOT
from support.waiting import wait_until


@pytest.fixture
def demo(world):
    # It must not take settings that are meant for another Redis.
    stray = {"SIDELOCK_REDIS_PASSWORD_FILE": world.folder / "absent", "REDIS_PASSWORD": "other"}
    return world.spawn(ROOT / "scripts/demo", env={"SIDELOCK_BUILD": BUILD} | stray)


def assert_nothing_is_left(demo):
    def session_is_empty():
        stats = (stat.read_text() for stat in Path("/proc").glob("[0-9]*/stat"))
        fields = (stat.rpartition(")")[2].split() for stat in stats)
        return not any(each[3] == str(demo.pid) and each[0] != "Z" for each in fields)

    wait_until(session_is_empty, ignoring=OSError)
    assert not Path(re.search(r"are running in (\S+)", demo.log)[1]).exists()


@pytest.mark.timeout(300)  # its 100,000 round trips take minutes on an overloaded machine
def test_the_demo_passes_its_checks_and_cleans_up(demo):
    assert demo.wait(280) == 0
    for shown in ("exactly 5000 sold", "RENEWALS", "ms later", "Every check passed"):
        assert shown in demo.log
    assert_nothing_is_left(demo)


def test_ctrl_c_cleans_up(demo):
    demo.wait_for_log(r"\n1\. ")
    os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait() == 130
    assert_nothing_is_left(demo)
