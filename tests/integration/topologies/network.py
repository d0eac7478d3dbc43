"""Partitions between processes on loopback, without privileges."""

import contextlib
import functools
import os
import socket
import struct
from pathlib import Path
from types import SimpleNamespace

from support.proxy import Proxy

# From linux/netlink.h and linux/sock_diag.h.
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1
INODE_OFFSET = 84


def _far_end(connection):
    """The socket at the other end, as /proc/PID/fd names it, or None if that has been closed.

    /proc/net/tcp would tell too, but takes as long as the whole machine has connections.
    """
    (host, port), (own_host, own_port) = connection.getpeername(), connection.getsockname()
    request = struct.pack("=BBxxI", socket.AF_INET, socket.IPPROTO_TCP, 0xFFFFFFFF)
    request += struct.pack("!HH16s16s", port, own_port, *map(socket.inet_aton, (host, own_host)))
    request += struct.pack("=Iq", 0, -1)  # any interface, any cookie
    header = struct.pack("=IHH8x", 16 + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        reply = kernel.recv(4096)
    if struct.unpack_from("=H", reply, 4)[0] != SOCK_DIAG_BY_FAMILY:
        return None
    return f"socket:[{struct.unpack_from('=I', reply, INODE_OFFSET)[0]}]"


def _open_files(process):
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                yield os.readlink(descriptor)


class Door(Proxy):
    def sever(self, crosses):
        """Silences each link, now or new, for whose client's socket crosses() is true."""

        def fault(link):
            with contextlib.suppress(OSError):
                if link.open and crosses(_far_end(link._sockets[0])):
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
            return any(client in _open_files(process) for process in processes)

        def crosses(server, client):
            return among(island, client) != (server in island) and not among(bridging, client)

        for door, server in self._doors.items():
            door.sever(functools.partial(crosses, server))

    def heal(self):
        for door in self._doors:
            door.heal()
