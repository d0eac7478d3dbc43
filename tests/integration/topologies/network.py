"""Partitions between processes on loopback, without privileges."""

import contextlib
import functools
import os
from pathlib import Path
from types import SimpleNamespace

from support.proxy import Proxy


def _client_ports(process):
    """The local ports of its TCP connections."""
    sockets = set()
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                sockets.add(os.readlink(descriptor))
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return {int(row[1].split(":")[1], 16) for row in rows if f"socket:[{row[9]}]" in sockets}


class Door(Proxy):
    def sever(self, crosses):
        """Silences each link, now or new, for whose client's port crosses() is true."""

        def fault(link):
            with contextlib.suppress(OSError):
                if link.open and crosses(link._sockets[0].getpeername()[1]):
                    link.black_hole()

        self._apply(fault)


class Network:
    """Servers are known to all by the ports of their doors, which are fault proxies."""

    def __init__(self, world):
        self._world = world
        self._doors = {}

    def door(self, server, port):
        door = Door(self._world.port(), SimpleNamespace(port=port))
        self._doors[self._world.enter_context(contextlib.closing(door))] = server
        return door

    def isolate(self, *island, bridging=()):
        """Nothing passes between these processes, servers or sidecars, and the rest, until heal().

        A process keeps its side when it is started again. Those `bridging` reach both sides.
        """

        def among(processes, port):
            return any(port in _client_ports(process) for process in processes)

        def crosses(server, port):
            return among(island, port) != (server in island) and not among(bridging, port)

        for door, server in self._doors.items():
            door.sever(functools.partial(crosses, server))

    def heal(self):
        for door in self._doors:
            door.heal()
