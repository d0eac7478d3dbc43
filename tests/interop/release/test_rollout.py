"""From version 0.1, which answers no roll call, to the present one."""

import pytest

from integration.topologies.network import Network
from integration.topologies.scenes import works
from integration.trust.contests import TTL, Contests, lasting, wait_until_ready
from integration.trust.servers import let_pass, on_each_topology, restart_all, topology_of
from support.waiting import now, stays_true, wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(600)]

# Long enough that half of it is a generous bound for a roll call.
SETTLE = 10
FORGET = ("pods", "--forget-0.1")


@on_each_topology
def test_an_old_holder_is_safe_through_a_restart(world, old, kind):
    network = Network(world)
    topology = topology_of(world, kind, network=network)
    holders = {"binary": old.sidelockd}
    contests = Contests(world, topology, holder_flags=holders, **lasting(9)).wait_until_ready()
    contests.take()
    network.isolate(*contests.to_cut_off)

    restart_all(topology.primaries)

    contests.play()


@pytest.mark.parametrize("kind", ["single", "cluster"])
def test_a_new_holder_is_safe_from_an_old_rival_through_a_restart(world, old, new, kind):
    network = Network(world)
    topology = topology_of(world, kind, network=network)
    versions = {"binary": old.sidelockd, "holder_flags": {"binary": new.sidelockd}}
    contests = Contests(world, topology, **versions, **lasting(9)).wait_until_ready()
    contests.take()
    network.isolate(*contests.to_cut_off)

    restart_all(topology.primaries)

    contests.play()


@on_each_topology
@pytest.mark.parametrize("direction", ["upgrade", "rollback"])
def test_leases_are_resumed_when_the_sidecar_changes_version(world, old, new, kind, direction):
    before, after = (old, new) if direction == "upgrade" else (new, old)
    topology = topology_of(world, kind)
    pod = before.sidecar(topology, ttl=f"{TTL}s")
    wait_until_ready([pod])
    application = before.application(pod)
    modes = {"plain": {}, "shared": {"shared": True}, "limited": {"max_hold_ms": 600_000}}
    if kind != "redlock":
        modes["pool"] = {"permits": 2}
    leases = {name: application.lock(name, **options) for name, options in modes.items()}

    pod.command[0] = after.sidelockd
    pod.restart()

    stays_true(lambda: all(map(application.holds, leases.values())), TTL)
    resumed = {each.names[0]: each.token for each in pod.status().leases}
    assert resumed == {name: lease.token for name, lease in leases.items()}
    assert {application.unlock(lease) for lease in leases.values()} == {"ok"}
    assert pod.control.list() == {}


def pause_after_a_restart(redis, session):
    redis.kill()
    began = now()
    redis.restart()
    assert works(session)
    return now() - began


def is_safe_from(rival, redis, wire, holder):
    """The holder is cut off, and Redis forgets its lock."""
    lease = holder.acquire("held")
    wire.black_hole()
    redis.restart()
    waiter = rival.start_acquire("held")
    granted = waiter.result(3 * rival.ttl)
    return waiter.call.ended_at >= holder.stopped_by(lease) and granted.token > lease.token


def test_the_short_pause_comes_with_one_step_after_the_last_old_sidecar(redis, old, new):
    leaving, staying = (version.sidecar(redis, **lasting(SETTLE)) for version in (old, new))
    wait_until_ready([leaving, staying])
    session = staying.session()
    leaving.stop()
    assert " ".join(FORGET) in new.command(staying, "doctor").stdout
    assert pause_after_a_restart(redis, session) >= SETTLE

    assert new.command(staying, *FORGET).returncode == 0
    let_pass(SETTLE + 1)

    assert pause_after_a_restart(redis, session) < SETTLE / 2
    assert " ".join(FORGET) not in new.command(staying, "doctor").stdout


def test_a_redis_that_the_old_version_never_used_needs_no_step(redis, new):
    pod = new.sidecar(redis, **lasting(SETTLE))
    session = pod.session()
    assert works(session)

    assert pause_after_a_restart(redis, session) < SETTLE / 2
    assert " ".join(FORGET) not in new.command(pod, "doctor").stdout


def test_a_step_that_is_taken_too_soon_does_not_end_the_wait_for_a_held_lock(
    redis, proxy, old, new
):
    holder, rival = old.sidecar(proxy, **lasting(TTL)), new.sidecar(redis, **lasting(TTL))
    wait_until_ready([holder, rival])

    assert new.command(rival, *FORGET).returncode == 0

    assert is_safe_from(rival.session(), redis, proxy, holder.session())


@pytest.mark.parametrize("when", ["first-of-its-version", "after-the-step"])
def test_an_old_sidecar_that_turns_up_later_is_still_safe(redis, proxy, old, new, when):
    pod = new.sidecar(redis, **lasting(TTL))
    rival = pod.session()
    if when == "after-the-step":
        earlier = old.sidecar(redis, **lasting(TTL))
        wait_until_ready([earlier, pod])
        earlier.stop()
        wait_until(lambda: " ".join(FORGET) in new.command(pod, "doctor").stdout)
        assert new.command(pod, *FORGET).returncode == 0
        let_pass(TTL + 1)
    assert works(rival)

    latecomer = old.sidecar(proxy, **lasting(TTL)).session()

    assert is_safe_from(rival, redis, proxy, latecomer)
