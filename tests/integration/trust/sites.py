"""Each way to run Redis with a successor, behind one interface, for the roll call's scenarios.

A site has `flags`, and a `primary` that serves the keys whose hash tag is TAG. Its events return
once Redis could grant again, and mend() then readies it for the next.
"""

import redis

from integration.topologies.scenes import name_on
from integration.trust.servers import follow, promote, server_of
from support.topologies import Cluster, SentinelGroup, ask, is_primary, single, wait_for_replicas
from support.waiting import wait_until

TAG = "{roll}"


class Single:
    def __init__(self, world, network=None):
        self.topology = single(world, network=network)
        self.flags = self.topology.flags

    @property
    def primary(self):
        return self.topology.primary_of(TAG)

    def restart(self, snapshot=None):
        self.primary.restart(snapshot)

    def fail_over(self, killed=False):
        """A single server is its own successor."""
        self.restart()

    def mend(self):
        pass


class MovedName(Single):
    """A proxy that keeps open connections with the old server."""

    def __init__(self, world, network=None):
        self._world = world
        self._primary = server_of(world)
        first = self._primary
        self._name = network.door(first, first.port) if network else world.proxy(first)
        self.flags = self._name.flags

    @property
    def primary(self):
        return self._primary

    def fail_over(self, killed=False):
        successor = follow(server_of(self._world), self._primary)
        if killed:
            self._primary.kill()
        promote(successor)
        self._primary = self._name.target = successor


class Sentinels(Single):
    """Each failover uses up a replica."""

    def __init__(self, world, network=None, replicas=1):
        self.topology = SentinelGroup(world, network=network, replicas=replicas)
        self.flags = self.topology.flags
        self._retired = []

    def fail_over(self, killed=False):
        # The Sentinels are told to act, as their own election may split and take many seconds.
        old = self.primary
        self._retired.append(old)
        if killed:
            old.kill()
        self.topology.wait_until_named(self.topology.fail_over(old))

    def mend(self):
        for server in self._retired:
            server.kill()
        wait_for_replicas(self.primary, len(self.topology.servers) - len(self._retired) - 1)


class Shards(Single):
    def __init__(self, world, network=None):
        self.topology = Cluster(world, network=network, replicas=1)
        self.flags = self.topology.flags
        self._primary = self.topology.primary_of(TAG)

    @property
    def primary(self):
        return self._primary

    def restart(self, snapshot=None):
        super().restart(snapshot)
        self.topology.wait_until_up()

    def fail_over(self, killed=False):
        old = self._primary
        (self._primary,) = self.topology.replicas_of(old)
        if killed:
            old.kill()
        # A takeover needs no votes, which the others give for one primary only now and then.
        ask(self._primary, "CLUSTER", "FAILOVER", *["TAKEOVER"] * killed)
        wait_until(lambda: is_primary(self._primary), "the promotion")

    def move_slot(self):
        target = next(each for each in self.topology.primaries if each is not self._primary)
        self.topology.migration(TAG, target).finish()
        self._primary = target

    def another_name_on(self, primary, prefix):
        return name_on(self.topology, primary, prefix)

    def mend(self):
        for server in self.topology.servers:
            if not server.running:
                server.restart()
        wait_until(lambda: self.topology.replicas_of(self._primary), ignoring=redis.ConnectionError)
        wait_for_replicas(self._primary, 1)
        self.topology.wait_until_up()
        self.topology.wait_until_agreed()


SITES = {"single": Single, "sentinel": Sentinels, "cluster": Shards, "moved-name": MovedName}
