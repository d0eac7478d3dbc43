"""Both of `run`'s processes are killed while a step of the job runs in another process group.

The TTL is the default, so that only a hang-up can free the lock within a test's patience.
"""

import shlex
import signal
import subprocess
import sys

import pytest

from integration.command.helpers import Member, Pod
from support.waiting import still_waiting, wait_until

STEP = "sh -c 'echo step $$; exec sleep 100'"
CLOSING = "import subprocess, sys; subprocess.run(sys.argv[1:], start_new_session=True)"
FROM_A_THREAD = (
    "import subprocess, sys, threading; "
    "threading.Thread(target=subprocess.run, args=[sys.argv[1:]], "
    "kwargs={'start_new_session': True}).start()"
)
KEEP_DESCRIPTORS = {
    "timeout": f"timeout 100 {STEP}",
    "setsid": f"setsid -w {STEP}",
    "double fork": 'setsid sh -c "sleep 100 & echo step \\$!"',
    "job control": f"set -m; {STEP} & wait",
    "redirections": f"timeout 100 {STEP} 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-",
}
CLOSE_DESCRIPTORS = {
    "subprocess": f'{sys.executable} -c "{CLOSING}" {STEP}',
    "from a thread": f'{sys.executable} -c "{FROM_A_THREAD}" {STEP}',
}


class Script:
    """A `run` of a script that takes its step when it is told to."""

    def __init__(self, pod, step, wrapper=()):
        self._world = pod.world
        script = f"echo command $$; read word; {step}; sleep 100"
        self.run = pod.start(
            "run", "job", "--", "bash", "-c", script, stdin=subprocess.PIPE, wrapper=wrapper
        )
        self.command = self._member("command")
        self.guard = Member(pod.world, self.command.parent)
        self.front = Member(pod.world, self.guard.parent)

    def _member(self, role):
        return Member(self._world, int(self.run.wait_for_log(rf"{role} (\d+)\n")[1]))

    def take_step(self):
        self.run.popen.stdin.close()
        return self._member("step")

    def kill_both(self):
        """Frozen first, so that neither can act on the other's death."""
        self.front.freeze()
        self.guard.freeze()
        self.guard.signal(signal.SIGKILL)
        self.front.signal(signal.SIGKILL)


def start_rival(pod):
    acquiring = pod.sidecar.session().start_acquire("job")
    pod.sidecar.wait_for_waiters(1)
    return acquiring


@pytest.mark.parametrize("way", KEEP_DESCRIPTORS | CLOSE_DESCRIPTORS)
def test_a_step_that_the_guard_has_seen_is_killed_and_the_lock_is_freed(pod, other, way):
    script = Script(pod, (KEEP_DESCRIPTORS | CLOSE_DESCRIPTORS)[way])
    step = script.take_step()
    rival = start_rival(other)
    script.guard.wait_until_guarding(groups=2)
    script.kill_both()
    rival.result()
    assert not step.can_run


@pytest.mark.parametrize(
    ("way", "restarts"), [*((way, 0) for way in KEEP_DESCRIPTORS), ("timeout", 2)]
)
def test_a_step_too_new_to_be_seen_keeps_the_lock_until_it_ends(pod, other, way, restarts):
    script = Script(pod, KEEP_DESCRIPTORS[way])
    for _ in range(restarts):
        pod.sidecar.restart()
        wait_until(lambda: pod.sidecar.status().held == 1, "the lease to be resumed")
    script.guard.freeze()
    step = script.take_step()
    rival = start_rival(other)
    script.kill_both()
    wait_until(lambda: not script.command.can_run)
    still_waiting(rival, seconds=0.5)
    assert step.can_run
    step.signal(signal.SIGKILL)
    rival.result()


def test_a_front_that_is_left_kills_a_step_that_nothing_else_would_stop(pod, other):
    script = Script(pod, CLOSE_DESCRIPTORS["subprocess"])
    script.guard.freeze()
    step = script.take_step()
    rival = start_rival(other)
    script.guard.signal(signal.SIGKILL)
    rival.result()
    assert not step.can_run


def test_the_lease_of_a_step_that_was_not_seen_is_still_renewed(world, redis):
    script = Script(Pod(world, world.sidecar(redis, ttl="3s")), KEEP_DESCRIPTORS["timeout"])
    script.guard.freeze()
    step = script.take_step()
    script.kill_both()
    rival = start_rival(Pod(world, world.sidecar(redis)))
    still_waiting(rival, seconds=3.5)
    step.signal(signal.SIGKILL)
    rival.result()


def test_many_groups_are_guarded_under_a_low_limit_and_forgotten_when_they_end(pod):
    steps = "ulimit -Sn; set -m; for n in {1..100}; do sleep 100 & done; echo step $!; wait $!"
    script = Script(
        pod, f"{steps}; kill $(jobs -p); wait; set +m", wrapper=["prlimit", "--nofile=64:"]
    )
    last = script.take_step()
    assert "\n64\n" in script.run.log
    script.guard.wait_until_guarding(groups=101)
    last.signal(signal.SIGKILL)
    script.guard.wait_until_guarding(groups=1)
    assert script.command.can_run


def test_a_step_that_joins_the_caller_s_group_does_not_take_the_caller_along(pod):
    step = "setsid sleep 100 & echo step $!; wait"
    join = f"import os; os.setpgid(0, os.getsid(0)); os.system({step!r})"
    caller = ["sh", "-c", '"$@"; echo the caller lives', "sh"]
    script = Script(pod, f"{sys.executable} -c {shlex.quote(join)}", wrapper=caller)
    script.take_step()
    script.guard.wait_until_guarding(groups=2)
    script.kill_both()
    script.run.wait_for_log("the caller lives")
