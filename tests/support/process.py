"""Child processes that log to a file and never outlive pytest."""

import functools
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from support.reaper import kill_group, start_of
from support.waiting import PATIENCE, wait_until

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


class _Reaper:
    def __init__(self):
        # Not under TMPDIR: a socket's path has room for 107 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="sl-", dir="/tmp"))
        self.folder.chmod(0o755)
        self._child = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("reaper.py"), self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def tell(self, line):
        self._child.stdin.write(f"{line}\n".encode())


reaper = functools.cache(_Reaper)


def environment(extra=None):
    """This process's variables, less any that would configure Sidelock, plus `extra`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SIDELOCK_")}
    kept.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    return kept | {name: str(value) for name, value in (extra or {}).items()}


class Process:
    """A program in a process group of its own, which can be started again once it has ended.

    Its output goes to `log_path`, unless `options` for Popen say otherwise.
    """

    def __init__(self, command, log_path, env=None, **options):
        self.command = list(command)
        self.log_path = log_path
        self.env = dict(env or {})
        self.popen = None
        self._options = options
        self._group = None

    def start(self):
        assert not self.running, f"{self.command[0]} is running already"
        self.kill()
        with self.log_path.open("ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | self._options
            self.popen = subprocess.Popen(
                [word if isinstance(word, bytes) else str(word) for word in self.command],
                env=environment(self.env),
                start_new_session=True,
                **options,
            )
        self._group = self.popen.pid, start_of(self.popen.pid)
        reaper().tell("+{} {}".format(*self._group))
        return self

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    @property
    def log(self):
        """All that it has written, in every start."""
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, pattern, timeout=PATIENCE):
        return wait_until(lambda: re.search(pattern, self.log), f"{pattern!r} in the log", timeout)

    def signal(self, number):
        self.popen.send_signal(number)

    def pause(self):
        self.signal(signal.SIGSTOP)
        wait_until(lambda: self.status_field("State") == "T", "the process to stop")

    def resume(self):
        self.signal(signal.SIGCONT)

    def wait(self, timeout=PATIENCE):
        """Its exit status, or minus the signal that ended it."""
        return self.popen.wait(timeout)

    def kill(self):
        """SIGKILL for its whole group."""
        if self._group is not None:
            kill_group(*self._group)
            self.popen.wait()
            reaper().tell("-{} {}".format(*self._group))
            self._group = None

    def status_field(self, name):
        """The first word of a line of /proc/PID/status."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return re.search(rf"^{name}:\s+(\S+)", status, re.MULTILINE)[1]

    @property
    def memory(self):
        """Resident bytes."""
        return int(self.status_field("VmRSS")) * 1024

    @property
    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @property
    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def close(self):
        """The end of a test: kills it, and fails if a sanitizer reported."""
        self.kill()
        assert not SANITIZER_REPORT.search(self.log), f"a sanitizer reported:\n{self.log[-8000:]}"
