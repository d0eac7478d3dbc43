"""A real sidelockd."""

import signal
import subprocess

from support.api import pb
from support.client import Client, Session
from support.paths import program
from support.process import Process
from support.transport import DisconnectedError
from support.waiting import PATIENCE, wait_until


def as_flags(options):
    """{"ttl": "2s", "redisson": True, "settle": None} gives --ttl 2s --redisson."""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            words += ["--" + name.replace("_", "-")] + ([] if value is True else [value])
    return words


class Sidecar(Process):
    """`wrapper` is a command that execs the sidecar, such as prlimit.

    `address` is where its clients and sessions connect: tcp://HOST:PORT with `listen`, or else the
    path of its socket.
    """

    def __init__(self, log_path, arguments, options, env=None, wrapper=(), binary=None):
        self.socket = options["socket"]
        self.address = f"tcp://{options['listen']}" if "listen" in options else str(self.socket)
        self.identity = options["identity"]
        command = [*wrapper, binary or program("sidelockd"), *as_flags(options), *arguments]
        super().__init__(command, log_path, env)
        self._clients = []
        self._control = None
        self._may_have_ended = False

    @property
    def client_env(self):
        """What points the library and the command here."""
        return {"SIDELOCK_SOCKET": str(self.socket)}

    def start(self, wait="ready"):
        """Waits until Redis is "ready", until the "socket" answers, or for None not at all."""
        super().start()
        self._control = None
        self._may_have_ended = False
        if wait:
            wait_until(self._answers, "the sidecar's socket", ignoring=(OSError, DisconnectedError))
        if wait == "ready":
            self.wait_for_state(pb.REDIS_STATE_READY)
        return self

    def _answers(self):
        assert self.running, f"sidelockd ended with {self.popen.returncode}:\n{self.log}"
        self._control = None
        return self.status()

    def restart(self, wait="ready"):
        self.kill()
        return self.start(wait)

    def client(self, transport="ttrpc"):
        self._clients.append(Client(self.address, transport))
        return self._clients[-1]

    def session(self, transport="ttrpc", client="test"):
        """A Session on a connection of its own. Its `pod` is this sidecar."""
        session = Session(self.address, transport, client)
        session.pod = self
        self._clients.append(session)
        return session

    @property
    def control(self):
        """A connection without a session, for Status, Inspect and the like."""
        self._control = self._control or self.client()
        return self._control

    def status(self, **fields):
        return self.control.status(**fields)

    def inspect(self, name):
        return self.control.inspect(name)

    def wait_for_state(self, state, timeout=PATIENCE):
        """Returns the pb.RedisStatus."""

        def reached():
            status = self.status(page_size=1).redis
            return status.state == state and status

        return wait_until(reached, pb.RedisState.Name(state), timeout)

    def wait_for_waiters(self, count):
        wait_until(lambda: self.status(page_size=1).waiting == count, f"{count} local waiters")

    def wait(self, timeout=PATIENCE):
        self._may_have_ended = True
        return super().wait(timeout)

    def kill(self):
        self._may_have_ended = True
        super().kill()

    def hang_up_clients(self):
        self._control = None
        while self._clients:
            self._clients.pop().close()

    def stop(self):
        """Hangs up its clients and ends it with SIGTERM, which must give a clean exit."""
        self.resume()
        self.hang_up_clients()
        self.signal(signal.SIGTERM)
        try:
            self.wait(0.5)
        except subprocess.TimeoutExpired:
            # Some other process has a session open, or Redis owes it an answer.
            self.signal(signal.SIGTERM)
        assert self.wait() == 0, f"sidelockd did not exit cleanly:\n{self.log[-8000:]}"

    def close(self):
        """Fails if it ended in a way that the test neither caused nor awaited."""
        try:
            if not self._may_have_ended or self.running:
                self.stop()
        finally:
            self.hang_up_clients()
            super().close()
