"""Under the manifests' 64Mi, no mix of calls takes more, and no lease is lost.

What is measured is what a cgroup would count: the sidecar's peak of resident memory, and the
kernel's memory for answers that are not read. Run it with -s to see the figures.
"""

import contextlib
import subprocess
import time

import pytest

from integration.limits.floods import (
    FLOOD_PATIENCE,
    MIB,
    acquires,
    allow_many_descriptors,
    fill,
    finish_all,
    hold_all,
    is_exhausted,
    needs_optimised_build,
    padded,
    releases,
    resumes,
)
from integration.rpc.raw import RawGrpc, grpc_message
from support import topologies
from support.api import pb
from support.paths import program
from support.transport import DisconnectedError, RpcError, request_frame, unix_socket
from support.waiting import wait_until

pytestmark = [*needs_optimised_build, pytest.mark.timeout(400)]

SIDECARS_SHARE = 56 * MIB  # The rest is for probes and commands.
MOST = 100_000
TTL = "2m"
SHAPES = {
    "short": lambda at: [f"order:{at}"],
    "200-bytes": lambda at: [padded(at, 200)],
    "1024-bytes": lambda at: [padded(at, 1024)],
    "64-names": lambda at: [f"{at}:{part}" for part in range(64)],
}


class Scene:
    def __init__(self, world, redis, **flags):
        allow_many_descriptors()
        self.world, self.redis = world, redis
        flags = {"ttl": TTL} | flags
        env = {"SIDELOCK_MAX_MEMORY": "64Mi"}
        self.sidecar = world.sidecar(redis, env=env, wait="socket", **flags)
        self.sidecar.wait_for_state(pb.REDIS_STATE_READY, FLOOD_PATIENCE)
        self.peak = 0
        self.bystander = self.sidecar.session()
        self.lease = self.bystander.acquire("bystander")

    def measure(self):
        sockets = ["ss", "--unix", "--no-header", "src", self.sidecar.socket]
        lines = subprocess.run(sockets, check=True, capture_output=True).stdout.splitlines()
        unread = sum(int(line.split()[3]) for line in lines)
        self.peak = max(self.peak, int(self.sidecar.status_field("VmHWM")) * 1024 + unread)
        assert self.peak < SIDECARS_SHARE, f"it takes {self.peak // MIB} MiB"

    def restart(self, *arguments):
        self.measure()
        self.sidecar.command += arguments
        self.sidecar.restart()
        old, self.bystander = self.bystander, self.sidecar.session()
        self.lease = self.bystander.start_resume(old, self.lease, "bystander").result()

    def finish(self, count):
        """It is healthy now, and takes new work once the flood has gone."""
        self.measure()
        health = self.world.run(program("sidelock"), "health", env=self.sidecar.client_env)
        assert health.returncode == 0, health.stderr
        try:
            self.bystander.unlock(self.lease)
        except RpcError as error:  # It was valid, but its release may queue behind the flood's.
            assert "has not confirmed its release" in error.message
        self.sidecar.hang_up_clients()
        wait_until(
            lambda: self.sidecar.session().acquire("after"), "room", FLOOD_PATIENCE, RpcError
        )
        self.measure()
        print(f"\n{count} accepted, with a peak of {self.peak / MIB:.1f} MiB")


@pytest.fixture
def scene(world, redis):
    return Scene(world, redis)


def hold_to_the_brim(holder, names_at, **fields):
    """A burst is refused early, for the memory of its own calls. A trickle gets all that fits."""
    held = hold_all(holder, names_at, MOST, **fields)
    for first in range(MOST, 4 * MOST, MOST):
        time.sleep(0.06)  # The sidecar gives freed memory back only so often.
        held += hold_all(
            holder, lambda at, first=first: names_at(first + at), MOST, step=20, **fields
        )
    return held


@pytest.mark.parametrize(
    ("topology", "shape"),
    [
        *(("single", shape) for shape in SHAPES),
        ("Cluster", "short"),
        ("Cluster", "64-names"),
        ("Redlock", "short"),
        ("Redlock", "1024-bytes"),
    ],
)
def test_leases_through_a_restart_and_a_stall(world, topology, shape):
    redis = getattr(topologies, topology)(world)
    scene = Scene(world, redis)
    holder = scene.sidecar.session()
    held = hold_to_the_brim(holder, SHAPES[shape])
    # That they fit in less shows a margin, and not luck.
    scene.restart("--max-memory=63Mi" if topology == "single" else "--max-memory=64Mi")

    again = scene.sidecar.session()
    calls = again.transport.start_all(resumes(again, holder, held))
    assert all(call.result(FLOOD_PATIENCE).HasField("lease") for call in calls)

    lease_ids = [call.result().lease.lease_id for call in calls]
    with stalled(redis.primaries):
        again.transport.start_all(releases(again, lease_ids[:2000]))
        again.close()
        wait_until(lambda: scene.sidecar.status(page_size=1).held == 1, timeout=FLOOD_PATIENCE)
    if (topology, shape) == ("single", "short"):
        assert len(held) >= 50_000
    scene.finish(len(held))


def test_resumes_that_do_not_fit_never_push_out_the_holder_of_a_single_lease(scene):
    holder = scene.sidecar.session()
    held = hold_all(holder, SHAPES["1024-bytes"], 12_000)
    scene.restart("--max-memory=24Mi")
    stream = scene.sidecar.client().hold("streamed")
    stream.event("held")

    again = scene.sidecar.session()
    calls = again.transport.start_all(resumes(again, holder, held))

    calls[-1].wait(FLOOD_PATIENCE)
    assert any(map(is_exhausted, calls))
    assert not stream.done
    scene.bystander.unlock(scene.lease)


class Resumer:
    """One client, which goes about its resumes as docs/clients.md says."""

    def __init__(self, sidecar, old_session, held, fields):
        self._connect = sidecar.session
        self._make_requests = lambda session: resumes(session, old_session, held, **fields)
        self._session = None
        self._missing = self._calls = []

    def send(self):
        if not self._session:
            with contextlib.suppress(DisconnectedError):
                self._session = self._connect()
                self._missing = self._make_requests(self._session)
        self._calls = self._session.transport.start_all(self._missing) if self._session else []

    def has_all(self):
        for call in self._calls:
            call.wait(FLOOD_PATIENCE)
        was_dropped = any(isinstance(call.error, DisconnectedError) for call in self._calls)
        if not self._session or self._session.events.done or was_dropped:
            self._session = None
            return False
        answers = list(zip(self._missing, self._calls, strict=True))
        assert all(is_exhausted(call) or call.result().HasField("lease") for _, call in answers)
        self._missing = [request for request, call in answers if call.error]
        return not self._missing


def test_hundreds_of_clients_that_resume_at_once(redis, scene):
    """Their requests and unread answers take memory for a while, so some must try again."""
    count, fields = 400, {"value": "v" * 100, "owner": "o" * 100}
    holder, *_ = (scene.sidecar.session() for _ in range(count))
    held = hold_to_the_brim(holder, SHAPES["short"], **fields)
    scene.restart()
    clients = [Resumer(scene.sidecar, holder, held[at::count], fields) for at in range(count)]

    def try_all():
        with stalled([redis]):  # So that as much as possible is under way.
            for client in clients:
                client.send()
        is_complete = [client.has_all() for client in clients]
        return all(is_complete) and scene.bystander.status(page_size=1).held == len(held) + 1

    wait_until(try_all, "all leases to be resumed", 60)
    scene.finish(len(held))


@contextlib.contextmanager
def stalled(servers):
    for server in servers:
        server.pause()
    try:
        yield
    finally:
        for server in servers:
            server.resume()


@pytest.mark.parametrize("shape", ["short", "1024-bytes"])
def test_leases_that_are_all_written_back(world, redis, shape):
    """With a shorter TTL, leases run out on a busy machine before their turn to be written."""
    scene = Scene(world, redis, ttl="24s", settle="24s")
    holder = scene.sidecar.session()
    held = hold_all(holder, SHAPES[shape], MOST)

    redis.client.flushall()

    wait_until(lambda: redis.client.dbsize() > len(held), timeout=FLOOD_PATIENCE)
    assert holder.losses == []
    scene.finish(len(held))


@pytest.mark.parametrize("topology", ["single", "Redlock"])
def test_leases_with_the_longest_notes_through_a_restart(world, topology):
    scene = Scene(world, getattr(topologies, topology)(world))
    label, value = "c" * 256, "v" * 1024
    holder = scene.sidecar.session(client=label)
    held = hold_all(holder, SHAPES["short"], MOST, value=value)
    scene.restart()

    again = scene.sidecar.session(client=label)
    calls = again.transport.start_all(resumes(again, holder, held, value=value))

    assert all(call.result(FLOOD_PATIENCE).HasField("lease") for call in calls)
    scene.finish(len(held))


@pytest.mark.parametrize("size", [8, 1024])
@pytest.mark.parametrize("names", ["one", "their-own"])
def test_waiters_that_come_while_redis_stalls(world, redis, scene, names, size):
    def names_at(at):
        return [padded(0 if names == "one" else at, size)]

    rival = world.sidecar(redis, ttl=TTL).session()
    hold_all(rival, names_at, 1 if names == "one" else 30_000)
    flooder = scene.sidecar.session()

    with stalled([redis]):
        waiters = fill(flooder, lambda at: acquires(flooder, [names_at(at)])[0], MOST)

    scene.measure()
    wait_until(lambda: rival.inspect(names_at(waiters[-1].at)[0]).waiting, timeout=FLOOD_PATIENCE)
    scene.finish(len(waiters))


CALLS = {
    "holds": lambda at: ("Hold", pb.HoldRequest(names=[padded(at, 200)], client="c" * 256)),
    "sessions": lambda at: ("OpenSession", pb.OpenSessionRequest(client="c" * 256)),
    "watches": lambda at: ("Watch", pb.WatchRequest(name=padded(at, 1024))),
    "watches-of-a-crowd": lambda at: ("Watch", pb.WatchRequest(name="crowd")),
    "inspections": lambda at: ("Inspect", pb.InspectRequest(name="crowd")),
    "lists": lambda at: ("List", b""),
}


@pytest.mark.parametrize("kind", CALLS)
def test_other_calls_that_come_while_redis_stalls(redis, scene, kind):
    hold_all(scene.bystander, lambda at: ["crowd"], 100, mode=pb.MODE_SHARED, value="v" * 1024)
    hold_all(scene.bystander, SHAPES["1024-bytes"], 500)
    flooder = scene.sidecar.client()

    with stalled([redis]):
        calls = fill(flooder, CALLS[kind], MOST)

    if kind != "holds":
        wait_until(lambda: calls[-1].messages or calls[-1].done, timeout=FLOOD_PATIENCE)
    scene.finish(len(calls))


def test_releases_of_unknown_leases_when_it_is_full(scene):
    holder = scene.sidecar.session()
    held = hold_all(holder, SHAPES["200-bytes"], MOST)

    finish_all(holder, releases(holder, range(10**6, 10**6 + 70_000)))

    scene.finish(len(held))


def test_closed_locks_leave_room_for_new_ones(scene):
    holder = scene.sidecar.session()
    for start in range(0, 45_000, 5000):
        held = hold_all(
            holder, lambda at, start=start: [padded(start + at, 1024)], 5000, min_hold=600
        )
        assert len(held) == 5000
        finish_all(holder, releases(holder, [lease.lease_id for _, lease in held]), 500)
    scene.finish(45_000)


def test_leases_of_changing_sizes_that_leave_gaps(scene):
    holder = scene.sidecar.session()
    for size in (20, 100, 200, 400, 700, 1000):
        held = hold_all(holder, lambda at, size=size: [padded(at, size)], MOST)
        most = [lease.lease_id for at, (_, lease) in enumerate(held) if at % 20]
        finish_all(holder, releases(holder, most))
    scene.finish(len(held))


def send_what_fits(connection, data):
    connection.setblocking(False)
    with contextlib.suppress(OSError):
        connection.send(data)


def unfinished_grpc_calls(world, sidecar):
    raw = RawGrpc(world, sidecar)
    sent = []
    raw.send = sent.append
    raw.http.remote_settings.max_concurrent_streams = 10**6
    for _ in range(2000):
        raw.start("Status", grpc_message(b"xx")[:-1], end=False)
    return b"".join(sent)


@pytest.mark.parametrize("is_full", [False, True], ids=["empty", "full"])
@pytest.mark.parametrize("kind", ["not-reading", "half-a-request", "grpc-streams", "grpc-idle"])
def test_thousands_of_connections(world, scene, kind, is_full):
    hold_all(scene.bystander, SHAPES["1024-bytes"], MOST if is_full else 500)
    data = {
        "not-reading": lambda: request_frame(1, "Status", b"") * 200,
        "half-a-request": lambda: request_frame(1, "Status", b"x" * 120_000)[:-1],
        "grpc-streams": lambda: unfinished_grpc_calls(world, scene.sidecar),
        "grpc-idle": lambda: b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    }[kind]()

    with contextlib.ExitStack() as crowd:
        sockets = [crowd.enter_context(unix_socket(scene.sidecar.socket)) for _ in range(3000)]
        for connection in sockets:
            send_what_fits(connection, data[:8])
        wait_until(lambda: scene.sidecar.client().status(page_size=1), ignoring=DisconnectedError)
        with stalled([scene.sidecar]):  # So that all of the rest comes in one turn.
            for connection in sockets:
                send_what_fits(connection, data[8:])
        for _ in range(20):  # The flood gets a turn between any two of these.
            scene.bystander.status(page_size=1)
        scene.measure()
        health = world.run(program("sidelock"), "health", env=scene.sidecar.client_env)
        assert health.returncode == 0, health.stderr
        scene.measure()
    scene.finish(len(sockets))
