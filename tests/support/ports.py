"""Loopback ports that no other test, in this run or another, uses at the same time."""

import contextlib
import random
import socket

# Below the kernel's range for outgoing connections, which could take a stopped server's port.
FIRST, COUNT = 12000, 10000
CLUSTER_BUS_OFFSET = 10000


def _try_to_bind(port):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", port))


@contextlib.contextmanager
def reserved_port():
    """A free port whose Cluster bus port is free too."""
    for _ in range(1000):
        port = FIRST + random.SystemRandom().randrange(COUNT)
        with socket.socket(socket.AF_UNIX) as claim:
            try:
                # An abstract name is exclusive, and goes with its process.
                claim.bind(f"\0sidelock-test-port-{port}")
                _try_to_bind(port)
                _try_to_bind(port + CLUSTER_BUS_OFFSET)
            except OSError:
                continue
            yield port
            return
    raise OSError("no free port")
