"""However `run` or its lease ends, no process of the job can run when a rival is granted the lock.

The TTL is the default wherever the lock must be freed by a hang-up, so that expiry cannot do it.
"""

import os
import signal
import subprocess

import pytest

from integration.command.helpers import LOST, Job, Member, Pod
from support.waiting import stays_true, still_waiting, wait_until

EVERYONE = ["command", "grandchild", "runaway"]


class Rival:
    """Waits for the lock in a pod of its own."""

    def __init__(self, world, redis):
        sidecar = world.sidecar(redis)
        self.acquiring = sidecar.session().start_acquire("job")
        sidecar.wait_for_waiters(1)

    def finds_alive(self, job):
        self.acquiring.result()
        return job.alive


@pytest.fixture
def short(world, proxy):
    """A pod with a short TTL, behind the proxy."""
    return Pod(world, world.sidecar(proxy, ttl="3s"))


@pytest.mark.parametrize("victim", ["front", "guard", "group"])
def test_kill(world, redis, pod, victim):
    job = Job(pod, "job")
    rival = Rival(world, redis)
    if victim == "group":
        os.killpg(job.run.pid, signal.SIGKILL)
    else:
        getattr(job, victim).signal(signal.SIGKILL)
    assert rival.finds_alive(job) == []
    assert job.run.wait() == (LOST if victim == "guard" else -signal.SIGKILL)


@pytest.mark.parametrize("resumed", [False, True], ids=["first connection", "after a restart"])
def test_the_front_keeps_the_lock_until_it_has_seen_that_nothing_is_left(
    world, redis, pod, resumed
):
    job = Job(pod, "job")
    job.guard.wait_until_guarding(groups=2)
    job.front.freeze()
    if resumed:
        pod.sidecar.restart()
        wait_until(lambda: pod.sidecar.status().held == 1, "the lease to be resumed")
    rival = Rival(world, redis)
    job.guard.signal(signal.SIGKILL)
    wait_until(lambda: job.alive == [])
    still_waiting(rival.acquiring, seconds=0.3)
    job.front.signal(signal.SIGCONT)
    rival.acquiring.result()


@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"])
def test_a_signal_that_ends_the_command_ends_the_job(world, redis, pod, name):
    job = Job(pod, "job", obedient=True)
    rival = Rival(world, redis)
    job.front.signal(signal.Signals[name])
    assert rival.finds_alive(job) == []
    assert job.run.wait() == 128 + signal.Signals[name]


def test_a_job_that_ignores_signals_keeps_its_lock(world, redis, pod):
    job = Job(pod, "job")
    rival = Rival(world, redis)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        job.front.signal(number)
        job.guard.signal(number)
    still_waiting(rival.acquiring, seconds=0.3)
    assert job.alive == EVERYONE


def test_leftovers_may_finish_their_output(pod):
    done = pod.call("run", "job", "-c", "(sleep 0.05; echo late) &")
    assert (done.returncode, done.stdout) == (0, "late\n")


def test_leftovers_that_ignore_term_are_killed(world, redis, pod):
    job = Job(pod, "job")
    rival = Rival(world, redis)
    job.command.signal(signal.SIGKILL)
    job.run.wait_for_log("left behind")
    assert job.alive == ["grandchild", "runaway"]
    assert rival.finds_alive(job) == []
    assert job.run.wait() == 128 + signal.SIGKILL


@pytest.mark.parametrize("frozen", [[], ["front"], ["guard"], ["command"]], ids=str)
def test_a_lost_lease_ends_the_job_in_time(world, redis, proxy, short, frozen):
    job = Job(short, "job")
    rival = Rival(world, redis)
    for role in frozen:
        getattr(job, role).freeze()
    proxy.black_hole()
    assert rival.finds_alive(job) == []
    job.front.thaw()
    assert job.run.wait() == LOST
    assert "lost the lock" in job.run.log


def test_with_both_frozen_the_kernel_ends_the_job(world, redis, proxy, short):
    job = Job(short, "job")
    job.guard.wait_until_guarding(groups=2)
    rival = Rival(world, redis)
    job.front.freeze()
    job.guard.freeze()
    proxy.black_hole()
    assert rival.finds_alive(job) == []
    job.front.thaw()
    assert job.run.wait() == LOST


@pytest.mark.parametrize("fault", ["pause", "kill"])
def test_a_silent_sidecar_ends_the_job_in_time(world, redis, short, fault):
    job = Job(short, "job")
    rival = Rival(world, redis)
    getattr(short.sidecar, fault)()
    assert rival.finds_alive(job) == []
    assert job.run.wait() == LOST


@pytest.mark.parametrize("frozen", [[], ["front", "command"]], ids=str)
def test_max_hold_ends_the_job(world, redis, pod, frozen):
    job = Job(pod, "--max-hold", "3s", "job")
    for role in frozen:
        getattr(job, role).freeze()
    assert Rival(world, redis).finds_alive(job) == []
    job.front.thaw()
    assert job.run.wait() == LOST


def test_a_job_that_gets_term_together_with_its_sidecar_finishes_under_the_lock(short, redis):
    script = "trap 'echo cleaning; read word; exit 0' TERM; echo started; sleep 100 & wait"
    run = short.start("run", "job", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    run.wait_for_log("started")
    short.sidecar.signal(signal.SIGTERM)
    run.signal(signal.SIGTERM)
    run.wait_for_log("cleaning")
    stays_true(lambda: redis.lock_keys() == ["sidelock:job"], 3.2)
    run.popen.stdin.close()
    assert run.wait() == 0
    assert redis.lock_keys() == []
    assert short.sidecar.wait() == 0


def test_a_loss_sends_term_first_and_frees_the_lock_once_the_job_has_stopped(pod, other, redis):
    script = "trap 'echo term; read word; exit 0' TERM; echo started; sleep 100 & wait"
    run = pod.start("run", "job", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    run.wait_for_log("started")
    assert other.call("revoke", "job").returncode == 0
    run.wait_for_log("term")
    other.sidecar.session().busy("job")
    run.popen.stdin.close()
    assert run.wait() == LOST
    assert run.log.count("lost the lock") == 1
    assert "revoked" in run.log
    assert redis.lock_keys() == []


def test_a_blocked_stderr_does_not_delay_the_end(world, pod):
    script = "echo $$ >pid; exec yes >&2"
    run = pod.start("run", "job", "--", "sh", "-c", script, stderr=subprocess.PIPE)
    pid = wait_until(
        lambda: int((world.folder / "pid").read_text()), ignoring=(OSError, ValueError)
    )
    command = Member(world, pid)
    rival = pod.sidecar.session().start_acquire("job")
    pod.sidecar.control.revoke("job")
    rival.result()
    assert not command.can_run
    run.popen.stderr.close()
    assert run.wait() == LOST


def test_a_job_outlives_its_ttl_a_frozen_front_and_a_sidecar_s_restart(world, redis):
    pod = Pod(world, world.sidecar(redis, ttl="3s"))
    job = Job(pod, "job")
    token = pod.sidecar.inspect("job").holders[0].token
    job.front.freeze()
    pod.sidecar.restart()
    stays_true(lambda: job.alive == EVERYONE, 3.5)
    assert pod.sidecar.inspect("job").holders[0].token == token
    job.front.signal(signal.SIGCONT)
    for member in (job.runaway, job.grandchild):
        member.signal(signal.SIGKILL)
    assert job.run.wait() == 0
    assert redis.lock_keys() == []


def test_a_job_that_keeps_forking_into_new_sessions_is_ended(world, pod):
    script = "echo started; while :; do setsid sleep 20 & sleep 0.002; done"
    run = pod.start("run", "job", "--", "sh", "-c", script, stdout=subprocess.PIPE)
    assert run.popen.stdout.readline() == b"started\n"
    rival = pod.sidecar.session().start_acquire("job")
    still_waiting(rival)
    run.signal(signal.SIGKILL)
    rival.result()
    # Each process of the job has the pipe open, and so does the guard until it has hung up.
    assert run.popen.communicate(timeout=10)[0] == b""
