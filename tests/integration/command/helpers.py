"""Running the command, and watching the processes of a job."""

import collections
import contextlib
import json
import os
import re
import select
import signal
from pathlib import Path

from support.paths import program
from support.waiting import wait_until

USAGE, UNAVAILABLE, LOST, BUSY = 64, 69, 74, 75


def path_with_sidelock(*folders):
    return ":".join(map(str, [program("sidelock").parent, *folders, os.environ["PATH"]]))


class Pod:
    """The command beside one sidecar. It works in the test's folder."""

    def __init__(self, world, sidecar):
        self.world = world
        self.sidecar = sidecar
        self.env = sidecar.client_env | {"PATH": path_with_sidelock()}

    def shell(self, script, **options):
        return self.world.run("sh", "-c", script, env=self.env, cwd=self.world.folder, **options)

    def call(self, *words, **options):
        return self.world.run(
            program("sidelock"), *words, env=self.env, cwd=self.world.folder, **options
        )

    def json(self, *words):
        done = self.call(*words, "--json")
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    def start(self, *words, wrapper=(), **options):
        command = [*wrapper, program("sidelock"), *words]
        return self.world.spawn(*command, env=self.env, cwd=self.world.folder, **options)

    def hold(self, *words):
        """A `run` whose command has started, and sleeps."""
        run = self.start("run", *words, "--", "sh", "-c", "echo started; exec sleep 100")
        run.wait_for_log("started")
        return run


class Member:
    """A process that the test caused, by a descriptor that no other can come to stand for."""

    def __init__(self, world, pid):
        self.pid = pid
        self._descriptor = os.pidfd_open(pid)
        world.callback(os.close, self._descriptor)
        world.callback(self.signal, signal.SIGKILL)

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._descriptor, number)

    def _status(self, field):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for line in Path(f"/proc/{self.pid}/status").read_text().splitlines():
                if line.startswith(f"{field}:"):
                    return line.split()[1]
        return "0"

    @property
    def parent(self):
        return int(self._status("PPid"))

    @property
    def stopped(self):
        return self._status("State") == "T"

    def freeze(self):
        self.signal(signal.SIGSTOP)
        wait_until(lambda: self.stopped, "the process to stop")

    def thaw(self):
        """Only if it is frozen: a CONT can hang LeakSanitizer in a process that is exiting."""
        if self.stopped:
            self.signal(signal.SIGCONT)

    @property
    def child(self):
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.pid:
                    return int(stat.parent.name)
        return None

    @property
    def guarded_groups(self):
        """The guard has a pipe with O_ASYNC on both ends for each process group that it knows."""
        ends = collections.Counter()
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                info = Path(f"/proc/{self.pid}/fdinfo/{descriptor.name}").read_text()
                if int(re.search(r"flags:\s+(\d+)", info)[1], 8) & os.O_ASYNC:
                    ends[descriptor.readlink()] += 1
        return sum(count == 2 for count in ends.values())

    def wait_until_guarding(self, groups):
        wait_until(lambda: self.guarded_groups == groups, f"the guard to see {groups} groups")

    @property
    def can_run(self):
        """False once it has ended, or has KILL waiting for it."""
        doomed = int(self._status("ShdPnd"), 16) & 1 << (signal.SIGKILL - 1)
        return not doomed and not select.select([self._descriptor], [], [], 0)[0]


class Job:
    """A `run` of a shell with a grandchild in its group, and one in a session of its own.

    Unless `obedient`, they ignore every signal that can be ignored by a job that is told to end.
    """

    def __init__(self, pod, *words, obedient=False):
        script = f"""
            {"" if obedient else "trap '' HUP INT QUIT TERM"}
            sh -c 'sleep 100 & echo grandchild $!; wait' &
            (setsid sh -c 'echo runaway $$; exec sleep 100' &)
            echo command $$
            wait"""
        self.run = pod.start("run", *words, "--", "sh", "-c", script)
        self.command, self.grandchild, self.runaway = (
            Member(pod.world, int(self.run.wait_for_log(rf"{role} (\d+)\n")[1]))
            for role in ("command", "grandchild", "runaway")
        )
        self.front = Member(pod.world, self.run.pid)
        self.guard = Member(pod.world, self.command.parent)

    @property
    def alive(self):
        """The roles of those that can still run."""
        return [
            role for role in ("command", "grandchild", "runaway") if getattr(self, role).can_run
        ]
