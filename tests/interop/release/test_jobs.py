"""What version 0.1 makes of values and of jobs that are done."""

import json

import pytest

from integration.command.helpers import BUSY, USAGE
from integration.trust.contests import wait_until_ready
from support.api import pb
from support.waiting import wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(600)]


@pytest.fixture
def pods(redis, old, new):
    started = [version.sidecar(redis) for version in (old, new)]
    wait_until_ready(started)
    return started


def test_a_done_job_is_a_closed_lock_that_it_can_revoke(old, pods):
    before, present = (pod.session() for pod in pods)
    present.unlock(present.acquire("job", once=600, value="v"), succeeded=True)
    assert old.command(before.pod, "run", "-n", "job", "--", "true").returncode == BUSY
    shown = json.loads(old.command(before.pod, "inspect", "--json", "job").stdout)
    assert shown["holders"][0]["state"] == "gone"
    # A waiter keeps the key, and with it the fields that 0.1 does not know.
    waiter = before.start_acquire("job", min_hold=600)
    wait_until(lambda: present.inspect("job").waiting)

    assert before.revoke("job") == 1
    before.unlock(waiter.result())

    assert present.busy("job", once=600).holder == before.pod.identity
    (holder,) = present.inspect("job").holders
    assert (holder.gone, holder.done, holder.client) == (True, False, "")


def test_it_shares_a_lock_with_holders_that_have_values(pods):
    before, present = (pod.session() for pod in pods)
    present.acquire("a", mode=pb.MODE_SHARED, value="10.0.0.7:80")
    before.acquire("a", mode=pb.MODE_SHARED)
    wait_until(lambda: [h.value for h in present.inspect("a").holders] == ["10.0.0.7:80", ""])
    assert len(before.inspect("a").holders) == 2


@pytest.mark.parametrize("words", [["--once", "1h"], ["--value", "v"]])
def test_the_command_does_not_let_it_ignore_an_option(new, pods, words):
    done = new.command(pods[0], "run", *words, "job", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (USAGE, "") and "0.1" in done.stderr
