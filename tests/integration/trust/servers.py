"""The Redis of these scenarios, and what can happen to it."""

import contextlib

import pytest

from support.topologies import FAST_REPLICATION, TOPOLOGIES, ask, wait_for_replicas
from support.waiting import now, wait_until

on_each_topology = pytest.mark.parametrize("kind", ["single", "sentinel", "cluster", "redlock"])


def topology_of(world, kind, **settings):
    """Redlock has three servers here, as five would only cost time."""
    return TOPOLOGIES[kind](world, **({"count": 3} if kind == "redlock" else {}) | settings)


def server_of(world, *arguments, **settings):
    return world.redis(*arguments, config=FAST_REPLICATION, **settings)


def follow(replica, primary):
    ask(replica, "REPLICAOF", primary.host, primary.port)
    wait_for_replicas(primary, 1)
    return replica


def promote(replica):
    ask(replica, "REPLICAOF", "NO", "ONE")


def restart_all(servers):
    """They are all down at one moment, and come back empty."""
    for server in servers:
        server.kill()
    for server in servers:
        server.restart()


def let_pass(seconds):
    """For a scenario in which time itself is a step."""
    end = now() + seconds
    wait_until(lambda: now() >= end, timeout=seconds + 1)


def evicted_by(servers):
    return sum(server.client.info("stats")["evicted_keys"] for server in servers)


@contextlib.contextmanager
def memory_squeezed(servers):
    """Every key with a TTL is evicted, as all locks have one. The settings are put back after."""
    earlier = [server.client.config_get("maxmemory*") for server in servers]
    locks = sum(len(server.lock_keys()) for server in servers)
    expected = evicted_by(servers) + locks
    for server in servers:
        server.client.config_set("maxmemory-policy", "volatile-lru")
        server.client.config_set("maxmemory", 1)
    wait_until(lambda: locks and evicted_by(servers) >= expected, "the locks to be evicted")
    yield
    for server, settings in zip(servers, earlier, strict=True):
        for name in ("maxmemory", "maxmemory-policy"):
            server.client.config_set(name, settings[name])


class DnsName:
    """A route by a host name, which the pods that use it look up in a file of their own."""

    def __init__(self, path, port):
        self.flags = ["--redis", f"redis://locks.test:{port}"]
        self.pod_env = {"CARES_HOSTS": path}
        self._path = path
        self.point_at("127.0.0.1")

    def point_at(self, address):
        draft = self._path.with_suffix(".draft")
        draft.write_text(f"{address} locks.test\n")
        draft.replace(self._path)
