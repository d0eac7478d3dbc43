"""A network on loopback that can be split between any two processes.

Every server announces a door, a proxy's port, instead of its own. So all traffic passes here, also
that of replication, of Sentinels, of the Cluster bus, and to addresses that a sidecar discovers. A
door finds out from the kernel which process has called.
"""

import collections
import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable
from types import SimpleNamespace

from support.callers import descriptors, far_end, is_open_on
from support.relay import Relay

RECENT_DESCRIPTORS = 32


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


class Network:
    """`members` are the processes that may call; connections of any other are closed.

    Whoever starts a process and then adds it holds `joining`, so that its first call is not lost.
    """

    def __init__(self, world):
        self.members = []
        self.joining = threading.Lock()
        self._world = world
        self._rules = []
        self._recent = collections.OrderedDict()
        self._relay = Relay()
        world.callback(self._relay.close)

    def door(self, server, port):
        """Leads to one port of a server, which becomes a member.

        Changing its `leads_to` moves new connections only, as with a DNS name.
        """
        door = SimpleNamespace(port=self._world.port(), leads_to=(server, port))
        self._relay.listen(door.port, functools.partial(self._accept, door))
        if server not in self.members:
            self.members.append(server)
        return door

    def _suspects(self):
        """Sidecars make new connections all the time, mostly on descriptors that they reuse."""
        yield from reversed(list(self._recent.items()))
        with self.joining:
            members = self.members[::-1]
        yield from ((each, member) for member in members for each in descriptors(member))

    def _caller(self, client):
        name = far_end(client)
        for descriptor, member in self._suspects() if name else ():
            if is_open_on(descriptor, name):
                self._recent[descriptor] = member
                self._recent.move_to_end(descriptor)
                if len(self._recent) > RECENT_DESCRIPTORS:
                    self._recent.popitem(last=False)
                return member
        raise ConnectionError("the caller is gone, or is no member")

    def _accept(self, door, client):
        server, port = door.leads_to
        try:
            caller = self._caller(client)
        except OSError:
            client.close()
            return
        if link := self._relay.join(client, port):
            link.ends = (caller, server)
            self._enforce(link)

    def _enforce(self, link):
        rules = [rule for rule in self._rules if rule.applies(*link.ends)]
        link.delay(sum(rule.delay for rule in rules))
        link.set([link.requests], held=any(rule.hold_requests for rule in rules))
        link.set([link.replies], held=any(rule.hold_replies for rule in rules))
        if any(rule.refuse for rule in rules):
            link.cut()

    def _change_rules(self, change, rule):
        with self._relay.lock:
            change(rule)
            for link in self._relay.links:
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
