"""`run` leaves no lock closed for a job that has ended or never began, and -o spares a daemon."""

import signal
import subprocess

import pytest

from integration.command.helpers import BUSY, LOST, UNAVAILABLE, Member, Pod
from support.waiting import stays_true, wait_until

CRON = ("run", "-n", "-E", "0", "--min-hold", "30m", "job", "--", "echo", "ran")
DAEMONS = """
    sleep 100 >/dev/null 2>&1 & echo plain $!
    setsid sleep 100 >/dev/null 2>&1 & echo detached $!
    read word"""


def start_daemons(pod, *options, then="exit 3"):
    script = f"{DAEMONS}; {then}"
    run = pod.start("run", *options, "job", "-c", script, stdin=subprocess.PIPE)
    daemons = [
        Member(pod.world, int(run.wait_for_log(rf"{role} (\d+)\n")[1]))
        for role in ("plain", "detached")
    ]
    Member(pod.world, Member(pod.world, run.pid).child).wait_until_guarding(groups=2)
    run.popen.stdin.close()
    return run, daemons


@pytest.mark.parametrize("option", ["-o", "--close"])
def test_close_lets_a_daemon_go(pod, option):
    run, daemons = start_daemons(pod, option)
    assert run.wait() == 3
    assert "stopping" not in run.log
    assert pod.call("run", "-n", "job", "--", "true").returncode == 0
    wait_until(lambda: pod.sidecar.status().sessions == 0, "the connection to be closed")
    stays_true(lambda: all(daemon.can_run for daemon in daemons), 0.2)


def test_a_daemon_that_was_let_go_does_not_put_off_the_crash_delay(pod):
    run, daemons = start_daemons(pod, "-o", "--crash-delay", "10m", then="kill -9 $$")
    assert run.wait() == 128 + signal.SIGKILL
    wait_until(lambda: pod.sidecar.inspect("job").holders[0].gone)
    assert pod.call("run", "-n", "job", "--", "true").returncode == BUSY
    assert all(daemon.can_run for daemon in daemons)


@pytest.mark.parametrize("fault", ["revoke", "kill"])
def test_close_spares_nothing_of_a_job_that_is_stopped(world, redis, fault):
    pod = Pod(world, world.sidecar(redis, ttl="3s"))
    script = """
        (trap '' TERM; exec setsid sleep 100) & echo stubborn $!
        wait"""
    run = pod.start("run", "-o", "job", "-c", script)
    stubborn = Member(world, int(run.wait_for_log(r"stubborn (\d+)\n")[1]))
    Member(world, Member(world, run.pid).child).wait_until_guarding(groups=2)
    if fault == "revoke":
        pod.sidecar.control.revoke("job")
    else:
        run.signal(signal.SIGKILL)
    pod.sidecar.session().acquire("job")
    assert not stubborn.can_run
    assert run.wait() == (LOST if fault == "revoke" else -signal.SIGKILL)


def test_a_job_that_ends_while_its_sidecar_restarts_frees_the_lock(world, redis, pod):
    """The successor is ready beforehand, so that a loaded machine cannot make it late."""
    successor = world.sidecar(redis)
    path = world.folder / "current.sock"
    path.symlink_to(pod.sidecar.socket)
    words = ("--socket", path, "--crash-delay", "10m", "job", "-c", "echo started; read word; true")
    run = pod.start("run", *words, stdin=subprocess.PIPE)
    run.wait_for_log("started")
    pod.sidecar.kill()
    run.popen.stdin.close()
    run.wait_for_log("the lease is over")
    path.unlink()
    path.symlink_to(successor.socket)
    assert run.wait() == 0
    wait_until(lambda: redis.lock_keys() == [], "the lock to be freed")


def test_a_signal_that_comes_with_the_grant_closes_nothing(world, pod):
    holder = pod.sidecar.session()
    lease = holder.acquire("job")
    run = pod.start("run", "--min-hold", "30m", "--crash-delay", "30m", "job", "--", "echo", "ran")
    run.wait_for_log("waiting")
    pod.sidecar.wait_for_waiters(1)
    guard = Member(world, Member(world, run.pid).child)
    guard.freeze()
    holder.unlock(lease)
    wait_until(lambda: pod.sidecar.status().held == 1)
    guard.signal(signal.SIGTERM)
    guard.thaw()
    assert run.wait() == 128 + signal.SIGTERM
    assert "ran" not in run.log
    wait_until(lambda: not pod.sidecar.inspect("job").holders, "the lock to be freed")
    assert pod.call(*CRON).stdout == "ran\n"


@pytest.mark.parametrize("outlasts", [False, True], ids=["short stall", "outlasts the sidecar"])
def test_a_job_that_met_a_stalled_redis_runs_on_its_retry(world, redis, pod, outlasts):
    assert pod.call("run", "warm", "--", "true").returncode == 0
    redis.pause()
    first = pod.call(*CRON)
    assert (first.returncode, first.stdout) == (UNAVAILABLE, "")
    pod.sidecar.hang_up_clients()
    pod.sidecar.signal(signal.SIGTERM)
    if not outlasts:
        redis.resume()
    assert pod.sidecar.wait() == 0
    redis.resume()

    retry = Pod(world, world.sidecar(redis))
    second = retry.call(*CRON)
    assert (second.returncode, second.stdout) == (0, "ran\n"), second.stderr
    third = retry.call(*CRON)
    assert (third.returncode, third.stdout) == (0, "")
