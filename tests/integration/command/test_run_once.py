"""`run --once`."""

import datetime
import re
import signal
import subprocess
import time

import pytest

from integration.command.helpers import BUSY, LOST, UNAVAILABLE, USAGE, Pod
from support.waiting import wait_until

ONCE = ("run", "--once", "10m", "report")


def start_job(pod):
    """It ends with the status that it is given as a line of input."""
    return pod.start(*ONCE, "-c", "echo started; read code; exit $code", stdin=subprocess.PIPE)


def finish(job, status):
    job.popen.stdin.write(b"%d\n" % status)
    job.popen.stdin.flush()


def test_the_others_say_who_ran_it_and_when(pod, other):
    runner = start_job(pod)
    runner.wait_for_log("started")
    waiter = start_job(other)
    waiter.wait_for_log("waiting")
    assert other.call(*ONCE, "-n", "--", "true").returncode == BUSY

    before = time.time()
    finish(runner, 0)

    assert (runner.wait(), waiter.wait()) == (0, 0)
    said = rf"'report' is done: run:echo\[{runner.pid}\] on pod-1 succeeded at (\S+), .* again in"
    moment = datetime.datetime.fromisoformat(re.search(said, waiter.log)[1])
    assert before - 2 < moment.timestamp() < time.time() + 1
    late = other.call(*ONCE, "-n", "-q", "--", "false")
    assert (late.returncode, late.stderr) == (0, "")
    assert other.json("inspect", "report")["holders"][0]["state"] == "done"
    assert other.call("run", "-n", "report", "--", "true").returncode == BUSY


@pytest.mark.parametrize("ending", ["fails", "is killed", "is interrupted", "is revoked"])
def test_a_waiter_takes_over_from_a_job_that(pod, other, ending):
    # Told to stop, it exits with 0, which is no success once the lock is lost.
    trap = "trap 'exit 0' TERM;" if ending == "is revoked" else ""
    script = f"{trap} echo started; read code; exit $code"
    runner = pod.start(*ONCE, "-c", script, stdin=subprocess.PIPE)
    runner.wait_for_log("started")
    waiter = other.start(*ONCE, "--", "echo", "took over")
    waiter.wait_for_log("waiting")

    end, status = {
        "fails": (lambda: finish(runner, 3), 3),
        "is killed": (lambda: runner.signal(signal.SIGKILL), -signal.SIGKILL),
        "is interrupted": (lambda: runner.signal(signal.SIGTERM), 128 + signal.SIGTERM),
        "is revoked": (lambda: other.call("revoke", "report"), LOST),
    }[ending]
    end()

    assert (runner.wait(), waiter.wait()) == (status, 0)
    assert "took over" in waiter.log


def test_it_waits_for_the_sidecar_and_for_redis(pod, redis):
    redis.kill()
    pod.sidecar.kill()
    assert pod.call(*ONCE, "-n", "--", "true").returncode == UNAVAILABLE
    job = pod.start(*ONCE, "--", "echo", "reported")
    job.wait_for_log("waiting")

    pod.sidecar.start(wait="socket")
    pod.sidecar.wait_for_waiters(1)
    redis.start()

    assert job.wait() == 0 and "reported" in job.log


@pytest.mark.parametrize("away", ["redis", "sidecar", "both"])
def test_it_stays_until_its_success_is_recorded(world, proxy, other, away):
    pod = Pod(world, world.sidecar(proxy))
    runner = start_job(pod)
    runner.wait_for_log("started")
    waiter = start_job(other)
    waiter.wait_for_log("waiting")
    proxy.refuse() if away != "sidecar" else pod.sidecar.kill()

    finish(runner, 0)
    runner.wait_for_log("has not confirmed")
    if away != "redis":
        pod.sidecar.restart(wait="socket")
    proxy.heal()

    assert (runner.wait(), waiter.wait()) == (0, 0)
    assert "its success is recorded" in runner.log and "started" not in waiter.log


def test_it_states_a_success_again_that_was_lost_with_its_lease(world, redis):
    pod = Pod(world, world.sidecar(redis, ttl="5s"))
    runner = start_job(pod)
    runner.wait_for_log("started")
    pod.sidecar.kill()
    finish(runner, 0)
    runner.wait_for_log("has not confirmed")
    wait_until(lambda: not redis.lock_keys(), "the lock to expire")

    pod.sidecar.start()

    assert runner.wait() == 0 and runner.log.count("started") == 1
    assert pod.call(*ONCE, "--", "false").returncode == 0


def test_a_signal_ends_the_wait_for_a_record(pod, redis):
    runner = start_job(pod)
    runner.wait_for_log("started")
    redis.kill()
    finish(runner, 0)
    runner.wait_for_log("has not confirmed")

    runner.signal(signal.SIGTERM)

    assert runner.wait() == 0 and "may be run again" in runner.log


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--once", "0", "a"], "at least 1ms"),
        (["--once", "a"], "--once 'a'"),
        (["--once", "1h", "a", "b"], "one exclusive name"),
        (["--once", "1h", "-s", "a"], "one exclusive name"),
        (["--once", "1h", "--permits", "2", "a"], "one exclusive name"),
        (["--value", "v" * 1025, "a"], "1024 bytes"),
        (["--value", "caf\udce9", "a"], "UTF-8"),
    ],
)
def test_wrong_usage_names_its_cause(pod, words, cause):
    done = pod.call("run", *words, "--", "true")
    assert done.returncode == USAGE and cause in done.stderr
