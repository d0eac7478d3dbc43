"""Runs each test once for each client."""

import pytest

pytest.register_assert_rewrite("conformance")

from conformance.puppet import Puppet, ok  # noqa: E402
from conformance.registry import NAMES, registration  # noqa: E402
from conformance.script import Script  # noqa: E402
from support.world import LOG_TAIL, World  # noqa: E402

# Any test may be the one that builds a package's puppet, or waits for that, with cold caches.
PACKAGE_MARKS = [pytest.mark.all, pytest.mark.timeout(900)]


def pytest_addoption(parser):
    parser.addoption("--client", action="append", choices=NAMES, help="test only this client")


def pytest_configure(config):
    config.addinivalue_line("markers", "rule(number...): the rules that it checks")
    config.addinivalue_line("markers", "needs(part...): for clients that have these parts")
    config.addinivalue_line("markers", "lacking(part...): for clients that lack these parts")


def pytest_generate_tests(metafunc):
    if "client" not in metafunc.fixturenames:
        return

    def parts(mark):
        return {part for each in metafunc.definition.iter_markers(mark) for part in each.args}

    def fits(name):
        lacks = registration(name).LACKS
        return parts("lacking") <= lacks and not parts("needs") & lacks

    names = filter(fits, metafunc.config.getoption("client", None) or NAMES)
    clients = [pytest.param(name, marks=[] if name == "c" else PACKAGE_MARKS) for name in names]
    nobody = pytest.param(None, marks=[pytest.mark.all, pytest.mark.skip("for other clients")])
    metafunc.parametrize("client", clients or [nobody])


def close(puppet, sidecar):
    closing = puppet.start_close()
    if isinstance(sidecar, Script):
        sidecar.serve_until(closing)
    ok(closing.answer())


class Pool:
    """Puppets that outlast a test, because most languages are slow to start."""

    def __init__(self, world):
        self._world = world
        self._idle = {name: [] for name in NAMES}

    def take(self, client):
        return self._idle[client].pop() if self._idle[client] else self._start(client)

    def _start(self, client):
        """Its first calls load code, which must not count against a test's time limits."""
        puppet = Puppet(self._world, client)
        with World() as world:
            script = Script(world)
            script.app = puppet
            puppet.open(script.socket)
            lease = script.hold()
            script.heartbeat(60)
            script.sync()
            puppet.start_unlock(lease)
            close(puppet, script)
        return puppet

    def give_back(self, puppet):
        self._idle[puppet.client].append(puppet)

    def end(self):
        for puppets in self._idle.values():
            for puppet in puppets:
                puppet.end()


@pytest.fixture(scope="session")
def pool():
    with World() as world:
        puppets = Pool(world)
        yield puppets
        puppets.end()


@pytest.fixture
def launch(world, pool, client):
    """Gives a puppet with an open client, for a sidecar or an address.

    With `options` for Puppet, it is a process of its own.
    """

    def finish(puppet, sidecar, is_reused):
        try:
            if puppet.process.running and puppet.is_open:
                puppet.process.resume()
                close(puppet, sidecar)
        except BaseException:
            puppet.process.kill()
            raise
        finally:
            if is_reused:
                print(f"--- {client}\n{puppet.process.log[-LOG_TAIL:]}")
        if is_reused and puppet.process.running:
            pool.give_back(puppet)
        else:
            puppet.end()

    def start(sidecar, **options):
        is_reused = getattr(registration(client), "REUSED", True) and not options
        puppet = pool.take(client) if is_reused else Puppet(world, client, **options)
        world.callback(finish, puppet, sidecar, is_reused)
        puppet.open(getattr(sidecar, "socket", sidecar))
        return puppet

    return start


@pytest.fixture
def script(world, launch):
    """A scripted sidecar. The `app` of a test that takes it is its client."""
    scripted = Script(world)
    scripted.app = launch(scripted)
    return scripted


@pytest.fixture
def app(request, launch):
    if "script" in request.fixturenames:
        return request.getfixturevalue("script").app
    return launch(request.getfixturevalue("sidecar"))


@pytest.fixture
def rival(sidecar):
    """Another session on the same sidecar."""
    return sidecar.session()


@pytest.fixture
def elsewhere(world, redis, sidecar):
    """A session on another sidecar, pod-2."""
    return world.sidecar(redis).session()
