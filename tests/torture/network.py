"""A network on loopback that can be split between any two processes.

Every server announces a door, a proxy's port, instead of its own. So all traffic passes here, also
that of replication, of Sentinels, of the Cluster bus, and to addresses that a sidecar discovers. A
door finds out from the kernel which process has called.
"""

import collections
import contextlib
import dataclasses
import functools
import os
import selectors
import socket
import struct
import threading
from collections.abc import Callable
from types import SimpleNamespace

from torture.link import Link

HOST = "127.0.0.1"
RECENT_DESCRIPTORS = 32
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1


@dataclasses.dataclass(eq=False)
class Rule:
    """What befalls the links for which applies(caller, server) is true."""

    applies: Callable
    hold_requests: bool = False
    hold_replies: bool = False
    refuse: bool = False
    delay: float = 0.0


def across(side):
    """The links between the processes in `side` and all others."""
    return lambda caller, server: (caller in side) != (server in side)


def between(one, other):
    """The links between two groups of processes."""
    return lambda *ends: any(a in one and b in other for a, b in (ends, ends[::-1]))


def _socket_name(port, peer_port):
    """As /proc/PID/fd shows it, or None. See sock_diag(7): /proc/net/tcp takes too long to read."""
    host = socket.inet_aton(HOST)
    any_state, no_cookie = b"\xff" * 4, b"\xff" * 8
    request = struct.pack("BBxx", socket.AF_INET, socket.IPPROTO_TCP) + any_state
    request += struct.pack("!HH16s16s4x", port, peer_port, host, host) + no_cookie
    header = struct.pack("IHH8x", 16 + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        kind, inode = struct.unpack_from("4xH78xI", kernel.recv(4096))
    return f"socket:[{inode}]" if kind == SOCK_DIAG_BY_FAMILY and inode else None


def _descriptors(process):
    with contextlib.suppress(OSError, AttributeError):
        return [f"/proc/{process.pid}/fd/{each}" for each in os.listdir(f"/proc/{process.pid}/fd")]
    return []


def _is_open_on(descriptor, name):
    try:
        return os.readlink(descriptor) == name
    except OSError:
        return False


class Network:
    """`members` are the processes that may call; connections of any other are closed.

    Whoever starts a process and then adds it holds `joining`, so that its first call is not lost.
    """

    def __init__(self, world):
        self.members = []
        self.joining = threading.Lock()
        self._world = world
        self._rules = []
        self._links = set()
        self._delayed = set()
        self._recent = collections.OrderedDict()
        self._lock = threading.Lock()
        self._sockets = selectors.DefaultSelector()
        self._open = True
        self._relay = threading.Thread(target=self._run, daemon=True)
        self._relay.start()
        world.callback(self._close)

    def door(self, server, port):
        """Leads to one port of a server, which becomes a member.

        Changing its `leads_to` moves new connections only, as with a DNS name.
        """
        door = SimpleNamespace(port=self._world.port(), leads_to=(server, port))
        listener = socket.create_server((HOST, door.port), backlog=128)
        self._watch(listener, self._accept, listener, door)
        if server not in self.members:
            self.members.append(server)
        return door

    def _watch(self, connection, *call):
        self._sockets.register(connection, selectors.EVENT_READ, functools.partial(*call))

    def _run(self):
        while self._open:
            ready = self._sockets.select(0.005 if self._delayed else 0.2)
            with self._lock:
                for key, _ in ready:
                    key.data()
                for link in list(self._delayed):
                    self._deliver(link)

    def _suspects(self):
        """Sidecars make new connections all the time, mostly on descriptors that they reuse."""
        yield from reversed(list(self._recent.items()))
        with self.joining:
            members = self.members[::-1]
        yield from ((each, member) for member in members for each in _descriptors(member))

    def _caller(self, client):
        name = _socket_name(client.getpeername()[1], client.getsockname()[1])
        for descriptor, member in self._suspects() if name else ():
            if _is_open_on(descriptor, name):
                self._recent[descriptor] = member
                self._recent.move_to_end(descriptor)
                if len(self._recent) > RECENT_DESCRIPTORS:
                    self._recent.popitem(last=False)
                return member
        raise ConnectionError("the caller is gone, or is no member")

    def _accept(self, listener, door):
        client = listener.accept()[0]
        server, port = door.leads_to
        try:
            caller = self._caller(client)
            onward = socket.create_connection((HOST, port), timeout=0.2)
        except OSError:
            client.close()
            return
        link = Link(client, onward, (caller, server))
        self._links.add(link)
        for flow in link.flows:
            self._watch(flow.source, self._read, link, flow)
        self._enforce(link)

    def _read(self, link, flow):
        flow.read()
        if flow.ended:
            self._sockets.unregister(flow.source)
        self._deliver(link)

    def _deliver(self, link):
        self._delayed.discard(link)
        for flow in link.flows:
            flow.deliver()
            if flow.pieces and not flow.held:
                self._delayed.add(link)
        if link.finished:
            self._links.remove(link)
            link.close()

    def _enforce(self, link):
        rules = [rule for rule in self._rules if rule.applies(*link.ends)]
        link.requests.delay = link.replies.delay = sum(rule.delay for rule in rules)
        link.requests.held = any(rule.hold_requests for rule in rules)
        link.replies.held = any(rule.hold_replies for rule in rules)
        if any(rule.refuse for rule in rules):
            link.cut()
        self._deliver(link)

    def _change_rules(self, change, rule):
        with self._lock:
            change(rule)
            for link in list(self._links):
                self._enforce(link)

    @contextlib.contextmanager
    def under(self, applies, **effects):
        rule = Rule(applies, **effects)
        self._change_rules(self._rules.append, rule)
        try:
            yield
        finally:
            self._change_rules(self._rules.remove, rule)

    def black_hole(self, applies):
        """Nothing passes until the end of the block, and then it all arrives late."""
        return self.under(applies, hold_requests=True, hold_replies=True)

    def cut(self, applies):
        """Closes the links that exist, and loses what they hold."""
        with self.under(applies, refuse=True):
            pass

    def _close(self):
        self._open = False
        self._relay.join()
        for key in list(self._sockets.get_map().values()):
            key.fileobj.close()
        self._sockets.close()
        for link in self._links:
            link.close()
