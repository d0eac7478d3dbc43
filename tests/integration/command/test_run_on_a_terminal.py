"""`run` under an interactive bash on a pseudo-terminal."""

import os
import re
import select
import signal

import pytest

from integration.command.helpers import Member, Pod
from support.process import SANITIZER_REPORT
from support.waiting import stays_true, wait_until

CTRL_C, CTRL_Z = "\x03", "\x1a"
PROMPT = "ready>"
# What they print differs from their text, which the terminal echoes.
SLEEPS = "sh -c 'echo pid=$$.; exec sleep 100'"
READS = "sh -c 'echo pid=$$.; read word; echo got=$word.'"


class Terminal:
    def __init__(self, pod):
        self.world = pod.world
        self._master, slave = os.openpty()
        self.world.callback(self.hang_up)
        self._unread = ""
        env = pod.env | {"PS1": PROMPT, "TERM": "dumb", "HISTFILE": ""}
        # LeakSanitizer stops a process as it exits, and spins for good if a CONT undoes that, as
        # the one that comes with a hang-up can.
        env["ASAN_OPTIONS"] = "detect_leaks=0"
        shell = ["setsid", "--ctty", "--wait", "bash", "--norc", "--noediting", "-i"]
        self.world.spawn(
            *shell, env=env, cwd=self.world.folder, stdin=slave, stdout=slave, stderr=slave
        )
        os.close(slave)
        self.expect(PROMPT)

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def type(self, text):
        os.write(self._master, text.encode())

    def expect(self, pattern):
        def found():
            while select.select([self._master], [], [], 0)[0]:
                text = os.read(self._master, 4096).decode(errors="replace")
                print(text, end="")
                self._unread += text
            assert not SANITIZER_REPORT.search(self._unread)
            return re.search(pattern, self._unread)

        match = wait_until(found, f"{pattern!r} on the terminal")
        self._unread = self._unread[match.end() :]
        return match

    def start(self, line):
        """Types a line whose command prints its pid, and returns that process."""
        self.type(line + "\n")
        return Member(self.world, int(self.expect(r"pid=(\d+)\.")[1]))

    def status(self):
        self.expect(PROMPT)
        self.type("echo status=$?.\n")
        status = int(self.expect(r"status=(\d+)\.")[1])
        self.expect(PROMPT)
        return status

    @property
    def foreground(self):
        return os.tcgetpgrp(self._master)


@pytest.fixture
def terminal(pod):
    return Terminal(pod)


def test_the_command_is_in_the_foreground_and_reads_the_terminal(terminal):
    command = terminal.start(f"sidelock run job -- {READS}")
    assert terminal.foreground == command.pid
    terminal.type("hello\n")
    terminal.expect(r"got=hello\.")
    assert terminal.status() == 0


def test_a_script_gets_the_terminal_back(terminal, world):
    (world.folder / "script").write_text(
        f"sidelock run job -- {READS}\nread word; echo then=$word."
    )
    terminal.start("sh script")
    terminal.type("one\ntwo\n")
    terminal.expect(r"got=one\.")
    terminal.expect(r"then=two\.")


@pytest.mark.parametrize("stdin", ["", "</dev/null"], ids=["lent", "not lent"])
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_ctrl_c_ends_the_command_and_the_script_around_it(terminal, world, redis, shell, stdin):
    (world.folder / "script").write_text(f"sidelock run job -- {SLEEPS} {stdin}\ntouch went-on")
    command = terminal.start(f"{shell} script")
    terminal.type(CTRL_C)
    assert terminal.status() == 130
    wait_until(lambda: redis.lock_keys() == [])
    assert not command.can_run
    assert not (world.folder / "went-on").exists()


@pytest.mark.parametrize("pipe", ["", "| cat"], ids=["alone", "in a pipeline"])
def test_ctrl_z_keeps_the_lock_and_fg_goes_on(terminal, pod, pipe):
    command = terminal.start(f"sidelock run job -- {READS} {pipe}")
    wait_until(lambda: terminal.foreground == command.pid and not command.stopped)
    terminal.type(CTRL_Z)
    assert terminal.status() == 128 + signal.SIGTSTP
    assert command.stopped
    pod.sidecar.session().busy("job")
    terminal.type("fg\n")
    wait_until(lambda: terminal.foreground == command.pid)
    terminal.type("again\n")
    terminal.expect(r"got=again\.")
    assert terminal.status() == 0


def test_ctrl_z_stops_a_command_that_does_not_have_the_terminal(terminal):
    command = terminal.start(f"sidelock run job -- {SLEEPS} </dev/null")
    terminal.type(CTRL_Z)
    assert terminal.status() == 128 + signal.SIGTSTP
    assert command.stopped
    terminal.type("bg\n")
    wait_until(lambda: not command.stopped)
    assert command.can_run


def test_a_stopped_job_that_loses_its_lock_never_goes_on(world, redis, proxy):
    terminal = Terminal(Pod(world, world.sidecar(proxy, ttl="2s")))
    command = terminal.start(f"sidelock run job -- env --ignore-signal=TERM {SLEEPS}")
    terminal.type(CTRL_Z)
    terminal.status()
    proxy.black_hole()
    world.sidecar(redis).session().acquire("job")
    assert not command.can_run
    terminal.type("fg\n")
    terminal.expect("lost the lock")
    assert terminal.status() == 74


def test_a_waiter_that_is_stopped_takes_no_lock(terminal, pod, redis, world):
    holder = pod.hold("job")
    terminal.type("sidelock run job -- touch ran\n")
    terminal.expect("waiting")
    pod.sidecar.wait_for_waiters(1)
    terminal.type(CTRL_Z)
    assert terminal.status() == 128 + signal.SIGTSTP
    pod.sidecar.wait_for_waiters(0)
    holder.signal(signal.SIGTERM)
    holder.wait()
    stays_true(lambda: not (world.folder / "ran").exists(), 0.2)
    wait_until(lambda: redis.lock_keys() == [])
    terminal.type("fg\n")
    assert terminal.status() == 0
    assert (world.folder / "ran").exists()


def test_ctrl_c_ends_a_wait(terminal, pod):
    pod.hold("job")
    terminal.type("while :; do sidelock run job -- true; done\n")
    terminal.expect("waiting")
    terminal.type(CTRL_C)
    assert terminal.status() == 130


def test_a_pager_reads_the_terminal_while_the_command_runs(terminal):
    pager = "sh -c 'head -n 1; read word </dev/tty; echo got=$word.'"
    command = terminal.start(f"sidelock run job -- {SLEEPS} | {pager}")
    terminal.type("page\n")
    terminal.expect(r"got=page\.")
    assert command.can_run
    terminal.type(CTRL_C)
    wait_until(lambda: not command.can_run)


def test_the_command_and_then_a_pager_read_the_terminal(terminal):
    asks = "sh -c 'read word; echo pid=$$.; exec sleep 100'"
    pager = "sh -c 'head -n 1; read word </dev/tty; echo got=$word.'"
    terminal.start(f"sidelock run job -- {asks} | {pager}\npassword")
    terminal.type("page\n")
    terminal.expect(r"got=page\.")


def test_a_job_in_the_background_stops_for_the_terminal(terminal):
    command = terminal.start(f"set -b; sidelock run job -- {READS} &")
    terminal.expect("Stopped")
    assert terminal.foreground != command.pid
    terminal.type("fg\n")
    wait_until(lambda: terminal.foreground == command.pid)
    terminal.type("late\n")
    terminal.expect(r"got=late\.")


def test_a_job_without_a_shell_does_not_wait_for_the_terminal_forever(terminal, redis, world):
    os.mkfifo(world.folder / "go")
    reads_later = "sh -c 'echo pid=$$.; cat go; read word </dev/tty'"
    command = terminal.start(f"(sidelock run job -- {reads_later} &)")
    terminal.type("echo back=$?.\n")
    terminal.expect(r"back=0\.")
    (world.folder / "go").write_text("")
    wait_until(lambda: redis.lock_keys() == [])
    assert not command.can_run


def test_closing_the_terminal_ends_the_job(terminal, redis):
    command = terminal.start(f"sidelock run job -- {SLEEPS}")
    terminal.hang_up()
    wait_until(lambda: redis.lock_keys() == [])
    assert not command.can_run


def test_status_watch_redraws_the_screen(terminal):
    terminal.type("sidelock status --watch\n")
    terminal.expect(r"\x1b\[2JSidecar")
    terminal.type(CTRL_C)
    assert terminal.status() == 130
