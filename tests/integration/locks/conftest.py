"""The lock suite: a test that takes `fleet` runs on each topology, and on each server version."""

import contextlib
import os
import uuid

import pytest

from support.topologies import TOPOLOGIES
from support.waiting import wait_until
from support.world import World

# "label=path ...", from scripts/test --all.
OTHER_SERVERS = dict(pair.split("=") for pair in os.getenv("SIDELOCK_TEST_SERVERS", "").split())


def pytest_generate_tests(metafunc):
    if "deployment" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker
    settings = [(topology, None) for topology in TOPOLOGIES]
    settings += [("single", server) for server in OTHER_SERVERS]
    if not marker("timed"):
        # Versions differ most in Cluster mode.
        settings += [("cluster", server) for server in OTHER_SERVERS]
    parameters = []
    for topology, server in settings:
        if not (marker("not_on") and topology in marker("not_on").args):
            label = f"{topology}-{server}" if server else topology
            group = pytest.mark.xdist_group(label)
            parameters.append(pytest.param((topology, server), id=label, marks=group))
    metafunc.parametrize("deployment", parameters, indirect=True)


@pytest.fixture(scope="session")
def start_deployment():
    """Keeps the latest deployment running for the next test, as some take seconds to start."""
    latest = {}
    with contextlib.ExitStack() as servers:

        def start(topology, server):
            running = latest.get((topology, server))
            if not running or not all(each.running for each in running.servers):
                latest.clear()
                servers.close()
                world = servers.enter_context(World())
                latest[topology, server] = TOPOLOGIES[topology](world, OTHER_SERVERS.get(server))
            return latest[topology, server]

        yield start


@pytest.fixture
def deployment(request, start_deployment):
    return start_deployment(*request.param)


class Fleet:
    """Pods that share a deployment, under a prefix of their own."""

    def __init__(self, world, deployment, topology):
        self.world = world
        self.deployment = deployment
        self.topology = topology
        self.prefix = f"{uuid.uuid4().hex[:8]}:"

    def pod(self, **flags):
        return self.world.sidecar(self.deployment, **({"prefix": self.prefix} | flags))

    def session(self, transport="ttrpc", **flags):
        """A session in a new pod."""
        return self.pod(**flags).session(transport)

    def sessions(self, count, **flags):
        return [self.session(**flags) for _ in range(count)]

    def key(self, name):
        return self.prefix + name

    def servers_of(self, name):
        if self.topology == "redlock":
            return self.deployment.primaries
        return [self.deployment.primary_of(self.key(name))]

    def on_key(self, command, name, *arguments):
        """Runs a command on a name's key, and returns each server's answer."""
        words = (command, self.key(name), *arguments)
        return [server.client.execute_command(*words) for server in self.servers_of(name)]

    def keys(self):
        found = {key for server in self.deployment.primaries for key in server.lock_keys()}
        return sorted(key for key in found if self.prefix in key)

    def wait_until_stored(self, name):
        """A Redlock grant does not wait for the slower servers, and a renewal soon follows it."""

        def is_confirmed(fields):
            grants = [value for field, value in fields.items() if ":" in field]
            return grants and not any(value == "0" or " 0 held " in value for value in grants)

        wait_until(lambda: all(map(is_confirmed, self.on_key("HGETALL", name))), "the key")

    def wait_until_empty(self):
        wait_until(lambda: self.keys() == [], "the lock keys to go")

    def script_calls(self):
        return sum(server.script_calls() for server in self.deployment.primaries)

    @contextlib.contextmanager
    def commands(self):
        """Gives a list, which after the block has the commands that the primaries got in it."""
        heard = []
        with contextlib.ExitStack() as stack:
            servers = self.deployment.primaries
            monitors = [stack.enter_context(server.connect().monitor()) for server in servers]
            yield heard
            for server, monitor in zip(servers, monitors, strict=True):
                server.client.echo("the end")
                heard += iter(lambda m=monitor: m.next_command()["command"], "ECHO the end")

    def queue(self, session, name, **fields):
        """Starts to wait for a busy lock, and returns once the session's pod is in the queue."""
        before = session.status().waiting
        waiter = session.start_acquire(name, **fields)
        session.pod.wait_for_waiters(before + 1)
        wait_until(lambda: session.pod.identity in session.inspect(name).waiting, "its place")
        return waiter

    def wait_until_uninvited(self, name):
        """From then on a release only reserves the lock for the pods that are waiting."""

        def invites(queue):
            return "=" in (queue or "")

        wait_until(lambda: not any(map(invites, self.on_key("HGET", name, "queue"))), "old waiters")


@pytest.fixture
def fleet(request, world, deployment):
    return Fleet(world, deployment, request.node.callspec.params["deployment"][0])
