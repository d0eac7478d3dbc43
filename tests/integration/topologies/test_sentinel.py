import pytest

from integration.topologies.network import Network
from integration.topologies.scenes import (
    LEASE,
    SETTLE,
    ends_before_grant,
    hand_over,
    is_refused,
    is_unavailable,
    keeps_lock,
    pods,
    pods_and_a_frozen_one,
    works,
)
from support.api import Code, pb
from support.client import refused
from support.topologies import SentinelGroup, ask, is_primary
from support.waiting import now, stays_true


def test_the_primary_is_found_past_a_dead_sentinel(world):
    group = SentinelGroup(world)
    group.sentinels[0].kill()
    holder, waiter = pods(world, group)
    hand_over(holder, waiter)
    assert holder.pod.status().redis.topology == "sentinel"


def test_no_sentinel_and_no_such_name_are_different_errors(world):
    group = SentinelGroup(world)
    group.sentinels[0].kill()
    misnamed = world.sidecar(group.url + "x", wait="socket")
    assert is_unavailable(misnamed, 'no Sentinel knows a primary named "locksx"')
    nowhere = world.sidecar(f"redis+sentinel://{group.sentinels[0].address}/locks", wait="socket")
    assert is_unavailable(nowhere, "no Sentinel can be asked.*cannot connect")


@pytest.mark.parametrize("stale_role", ["replica", "primary"])
def test_a_sentinel_with_a_stale_address_is_passed_over(world, stale_role):
    group = SentinelGroup(world, sentinels=2)
    wrong = group.replicas[0] if stale_role == "replica" else world.redis()
    # The wrong password keeps the others from correcting it.
    lines = f"sentinel monitor locks 127.0.0.1 {wrong.port} 2\nsentinel auth-user locks nobody\n"
    stale = world.redis("--sentinel", config=lines + "sentinel auth-pass locks wrong")
    url = group.url.replace("://", f"://{stale.address},")
    world.sidecar(url).session().acquire("stock")
    assert group.primary.lock_keys() == ["sidelock:stock"]
    assert wrong.script_calls() == 0


def test_sentinels_have_credentials_of_their_own(world):
    group = SentinelGroup(
        world,
        config="requirepass data\nmasterauth data",
        client_options={"password": "data"},
        sentinel_config="requirepass watch\nsentinel auth-pass locks data",
        sentinel_client_options={"password": "watch"},
    )
    url = group.url.replace("://", "://:data@")
    assert is_unavailable(world.sidecar(url, wait="socket"), "--sentinel-password-file")
    file = world.folder / "password"
    file.write_text("watch\n")
    holder = world.sidecar(url, sentinel_password_file=file).session()
    hand_over(holder, world.sidecar(f"{url}?sentinel_password=watch").session())


def test_sentinels_may_announce_host_names(world):
    group = SentinelGroup(world, host="localhost")
    holder, waiter = pods(world, group)
    hand_over(holder, waiter)
    assert f"localhost:{group.primary.port}" in holder.pod.log


def test_a_dead_replica_stops_nothing(world):
    group = SentinelGroup(world)
    holder, rival = pods(world, group, ttl="3s")
    lease = holder.acquire("held")
    group.replicas[0].kill()
    keeps_lock(holder, lease, rival, "held", 3.5)
    assert works(rival)


def test_a_waiter_is_woken_on_the_new_primary(world):
    group = SentinelGroup(world)
    holder, waiter = pods(world, group)
    assert works(holder) and works(waiter)
    old = group.primary
    new = group.fail_over(old)
    group.wait_until_named(new)
    ask(old, "REPLICAOF", new.host, new.port)
    hand_over(holder, waiter)
    assert new.script_calls() > 0


def test_a_stale_replica_is_promoted_and_the_holder_keeps_its_lock(world):
    network = Network(world)
    group = SentinelGroup(world, network=network)
    old, stale = group.servers
    holder, rival = pods_and_a_frozen_one(world, group)
    network.isolate(stale, bridging=[*group.sentinels, holder.pod, rival.pod])
    lease = holder.acquire("held")
    assert stale.lock_keys() == []
    failed_at = now()
    assert group.fail_over(old) is stale
    old.kill()

    rival.pod.wait_for_log("waits for pod-3")
    with refused(Code.UNAVAILABLE, "settling.*waits for pod-3"):
        rival.acquire("other", wait=0)
    other = rival.start_acquire("other")
    keeps_lock(holder, lease, rival, "held", SETTLE)
    assert other.result().token > lease.token
    assert other.call.times[0] >= failed_at + SETTLE
    assert rival.busy("held").holder == holder.pod.identity
    holder.unlock(lease)
    assert rival.acquire("held").token > lease.token


def test_a_primary_that_restarts_empty_wipes_its_replica_and_no_lock(world):
    group = SentinelGroup(world)
    holder, rival = pods(world, group, **LEASE)
    lease = holder.acquire("held")
    group.primary.restart()
    keeps_lock(holder, lease, rival, "held", SETTLE + 1)
    rival.pod.wait_for_state(pb.REDIS_STATE_READY)
    assert rival.busy("held").holder == holder.pod.identity


def test_a_cut_off_primary_stops_with_the_pods_on_its_side(world):
    network = Network(world)
    group = SentinelGroup(world, network=network)
    old = group.primary
    holder, rival, late = pods(world, group, 3, ttl="3s", settle="3s")
    lease = holder.acquire("held")
    late.pod.stop()
    group.detect_failures_in(1)
    network.isolate(old, group.sentinels[0], holder.pod, late.pod)
    waiting = rival.start_acquire("held")
    newcomer = late.pod.start("socket").session()

    granted = ends_before_grant(holder, lease, waiting)
    assert is_primary(old)
    stays_true(lambda: is_refused(holder, "free") and is_refused(newcomer, "free"), 1)
    assert "Sentinels" in holder.pod.status().redis.message

    network.heal()
    assert works(holder, "free") and works(newcomer, "free")
    assert rival.holds(granted)
    assert holder.busy("held").holder == rival.pod.identity


def test_a_replica_that_came_while_the_pods_were_idle_counts_too(world):
    """No sidecar has seen it, so only the Sentinels can tell that it has taken over."""
    network = Network(world)
    group = SentinelGroup(world, network=network, replicas=0)
    old = group.primary
    stranded, rival = pods(world, group, ttl="3s", settle="3s")
    new = group.add_replica()
    network.isolate(old, stranded.pod)
    old.client.client_kill_filter(_type="slave")
    assert group.fail_over(old) is new
    group.wait_until_named(new)
    rival.pod.restart()
    rival.pod.session().acquire("stock")
    assert is_refused(stranded, "stock")
