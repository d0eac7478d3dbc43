"""`run` as PID 1 of a PID namespace, as in a container."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from integration.command.helpers import LOST, Member
from support.waiting import wait_until

UNSHARE = ["unshare", *(["--map-root-user"] if os.geteuid() else []), "--pid", "--fork"]

pytestmark = pytest.mark.skipif(
    subprocess.run([*UNSHARE, "--mount-proc", "true"], capture_output=True).returncode != 0,
    reason="PID namespaces are not allowed here",
)


def start_as_init(pod, *words, own_proc=True):
    """The `unshare` process, and PID 1 below it."""
    # LeakSanitizer needs a /proc of its own namespace.
    pod.env["ASAN_OPTIONS"] = f"detect_leaks={int(own_proc)}"
    outer = pod.start(*words, wrapper=[*UNSHARE, *(["--mount-proc"] if own_proc else [])])

    def child():
        for stat in Path("/proc").glob("[0-9]*/stat"):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == outer.pid:
                return int(stat.parent.name)
        return None

    return outer, Member(pod.world, wait_until(child, ignoring=OSError))


def test_it_reaps_orphans_and_passes_on_term(pod, redis):
    script = """
        trap 'exit 9' TERM
        tr '\\0' ' ' </proc/1/cmdline
        orphan=$(sh -c 'sleep 0.05 & echo $!')
        while [ -e /proc/$orphan ]; do sleep 0.01; done
        echo " reaped $orphan"
        sleep 100 & wait"""
    outer, init = start_as_init(pod, "run", "job", "--", "sh", "-c", script)
    outer.wait_for_log(r"reaped \d")
    assert "sidelock run job" in outer.log
    init.signal(signal.SIGTERM)
    assert outer.wait() == 9
    assert redis.lock_keys() == []


@pytest.mark.parametrize("words", [["run", "job", "--", "true"], ["watch", "job"]], ids=str)
def test_term_ends_it_while_it_waits(pod, words):
    pod.hold("job")
    outer, init = start_as_init(pod, *words)
    outer.wait_for_log(pod.sidecar.identity)
    init.signal(signal.SIGTERM)
    assert outer.wait() == 128 + signal.SIGTERM


def test_a_stop_that_cannot_stop_it_leaves_the_command_running(pod):
    script = "trap 'echo continued' CONT; echo started; while :; do sleep 100 & wait; done"
    outer, init = start_as_init(pod, "run", "job", "--", "sh", "-c", script)
    outer.wait_for_log("started")
    init.signal(signal.SIGTSTP)
    outer.wait_for_log("continued")


def test_a_loss_ends_the_job_under_the_proc_of_another_namespace(pod):
    words = ["run", "job", "-c", "sleep 100 & echo started; wait"]
    outer, _ = start_as_init(pod, *words, own_proc=False)
    outer.wait_for_log("started")
    pod.sidecar.control.revoke("job")
    assert outer.wait() == LOST
