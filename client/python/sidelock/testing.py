"""A pytest plugin, for testing an application against a real sidecar."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator

import pytest

from sidelock import Client, Unavailable
from sidelock._channel import SECOND
from sidelock._driver import FRESH_FOR
from sidelock.v1 import locks_pb2 as pb

PATIENCE = 30


def _wait_until(condition: Callable[[], bool], what: str) -> None:
    give_up_at, cause = time.monotonic() + PATIENCE, ""
    while time.monotonic() < give_up_at:
        try:
            if condition():
                return
        except Unavailable as error:
            cause = f": {error}"
        time.sleep(0.005)
    pytest.fail(f"waited {PATIENCE} s for {what}{cause}", pytrace=False)


class Sidecar:
    """A running `sidelockd --dev`. `client` is a client of the test's own, as another pod's is."""

    def __init__(self, address: str, client: Client) -> None:
        self.address, self.client = address, client

    def lose(self, name: str) -> None:
        """Takes a lock from its holders. From then on their `lease.check()` raises Lost."""
        doomed = self._tokens(name)
        if not doomed or not self.client.revoke(name):
            pytest.fail(f"nobody holds {name!r}, so it cannot be lost", pytrace=False)
        _wait_until(lambda: not doomed & self._tokens(name), "the holders to be told")
        # After this long, a holder's next check reads its socket first.
        time.sleep(FRESH_FOR / SECOND)

    def _tokens(self, name: str) -> set[int]:
        held = (each for each in self.client.status().leases if each.state == pb.LEASE_STATE_HELD)
        return {each.token for each in held if name in each.names}


@contextlib.contextmanager
def _running(address: str) -> Iterator[subprocess.Popen[bytes]]:
    if not (program := shutil.which("sidelockd")):
        remedy = "install it, or set SIDELOCK_SOCKET to the tcp:// address of one in a container"
        pytest.fail(f"sidelockd is not on PATH: {remedy}", pytrace=False)
    # The settings of a real sidecar, such as its Redis, must not reach this one.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SIDELOCK_")}
    with subprocess.Popen([program, "--dev", "--socket", address], env=env) as process:
        try:
            yield process
        finally:
            # While a session is open, it heeds only a second signal.
            while process.poll() is None:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)


@pytest.fixture
def sidelockd(monkeypatch: pytest.MonkeyPatch) -> Iterator[Sidecar]:
    """Starts a sidecar for one test, and points SIDELOCK_SOCKET at it.

    If that variable has a tcp:// address, it uses the sidecar that is there."""
    address, process = os.environ.get("SIDELOCK_SOCKET", "").strip(), None

    def is_ready() -> bool:
        if process and process.poll() is not None:
            pytest.fail("sidelockd has ended; its log is in the captured stderr", pytrace=False)
        return client.status().redis.state == pb.REDIS_STATE_READY

    with contextlib.ExitStack() as stack:
        if not address.lower().startswith("tcp://"):
            # pytest's own folders can have paths that are too long for a socket.
            address = f"{stack.enter_context(tempfile.TemporaryDirectory())}/sidelock.sock"
            process = stack.enter_context(_running(address))
            monkeypatch.setenv("SIDELOCK_SOCKET", address)
        client = stack.enter_context(Client(address, label="pytest"))
        _wait_until(is_ready, "sidelockd")
        yield Sidecar(address, client)
