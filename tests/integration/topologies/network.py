"""Partitions between processes on loopback, without privileges."""

import contextlib
import functools
from types import SimpleNamespace

from support.callers import descriptors, far_end, is_open_on
from support.proxy import Proxy


class Door(Proxy):
    def sever(self, crosses):
        """Silences each link, now or new, for whose client's socket crosses() is true."""

        def fault(link):
            with contextlib.suppress(OSError):
                if link.open and crosses(far_end(link.requests.source)):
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

        def among(processes, client):
            return any(is_open_on(each, client) for one in processes for each in descriptors(one))

        def crosses(server, client):
            return among(island, client) != (server in island) and not among(bridging, client)

        for door, server in self._doors.items():
            door.sever(functools.partial(crosses, server))

    def heal(self):
        for door in self._doors:
            door.heal()
