"""However a stock gRPC library ends a call, a channel or a process, the lock is freed.

The TTL is an hour, so a lock that comes free has not merely expired. Each library closes the
sending side of a Hold once it has sent the request, and that half-close must free nothing.
"""

import signal
import subprocess

import pytest

from interop.grpc import builds

pytestmark = [pytest.mark.all, pytest.mark.timeout(400)]

START_SECONDS = 60  # for a JVM on a loaded machine
COMMON = ["cancel", "cancel-and-close", "close-and-exit", "deadline", "exit", "crash"]
SIGNALS = ["SIGTERM", "SIGKILL"]
OWN = {
    "go": ["close", "release"],
    "java": ["close", "graceful-close", "cancel-with-error", "release"],
    "python": ["close", "forget", "asyncio-cancel", "asyncio-close"],
    "node": ["graceful-close"],
}
# These leave the Hold open, and so the lock held. The program says so, and ends it at another line.
HARMLESS = {"deadline": "expired", "graceful-close": "closing", "asyncio-close": "closing"}


def go_on(process):
    process.popen.stdin.write(b"\n")
    process.popen.stdin.flush()


@pytest.mark.parametrize(
    ("language", "ending"),
    [
        pytest.param(language, ending, marks=pytest.mark.xdist_group(language))
        for language, own in OWN.items()
        for ending in COMMON + SIGNALS + own
    ],
)
def test_the_lock_is_freed(world, redis, language, ending):
    sidecar = world.sidecar(redis, ttl="1h")
    rival = sidecar.session()
    command = getattr(builds, f"{language}_endings")()
    holder = world.spawn(*command, sidecar.socket, ending, stdin=subprocess.PIPE)
    holder.wait_for_log("holding", START_SECONDS)
    rival.busy("x")

    if ending in SIGNALS:
        holder.signal(signal.Signals[ending])
    else:
        go_on(holder)
    if ending in HARMLESS:
        holder.wait_for_log(HARMLESS[ending])
        rival.busy("x")
        go_on(holder)

    rival.acquire("x", wait=10)
    assert "dropped" not in sidecar.log
    if not any(word in ending for word in ("exit", "crash", "SIG")):
        assert holder.running, "only the end of the process freed the lock"
