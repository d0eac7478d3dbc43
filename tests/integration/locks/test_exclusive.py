"""One holder, released only by its owner, with rising tokens."""

import pytest

from support.api import Code, pb, seconds
from support.client import refused
from support.waiting import now


def test_a_held_lock_is_busy_everywhere_until_released(fleet):
    holder, other_pod = fleet.sessions(2)
    lease = holder.acquire("stock", wait=0)

    for rival in (other_pod, holder.pod.session(), holder):
        busy = rival.busy("stock")
        assert (busy.name, busy.holder) == ("stock", "pod-1")
        assert 15 < seconds(busy.remaining_ttl) <= 30

    holder.unlock(lease)
    other_pod.unlock(other_pod.acquire("stock", wait=0))
    fleet.wait_until_empty()


def test_names_are_compared_exactly(fleet):
    names = ["a", "A", "a ", " a", "a\r\n", "*", "%s"]
    names += ["{a}", "a{", "a}", "{}", "a{}b", "}{", "x{a}y"]
    names += ["\u00e9", "e\u0301", "🔒", "'); redis.call('flushall') --", "mode", "0", "n" * 1024]
    holder, rival = fleet.sessions(2)

    leases = [holder.acquire(name, wait=0) for name in names]

    assert [rival.busy(name).name for name in names] == names
    assert fleet.keys() == sorted(map(fleet.key, names))
    for lease in leases:
        holder.unlock(lease)
    fleet.wait_until_empty()


def test_a_lock_is_a_hash_with_an_expiry(fleet):
    fleet.session().acquire("stock")

    assert "hash" in fleet.on_key("TYPE", "stock")
    assert "sidelock" in fleet.on_key("HGET", "stock", "mode")
    assert 15_000 < max(fleet.on_key("PTTL", "stock")) <= 30_000


def test_a_lease_ends_for_its_holder_before_its_key_expires(fleet):
    session = fleet.session()
    before = now()
    validity = session.acquire("stock").validity
    key_expires = now() + max(fleet.on_key("PTTL", "stock")) / 1000

    held_until = validity.held_until_boottime_nanos / 1e9
    assert seconds(validity.grace) == 30 / 8
    assert before + 20 < held_until < key_expires - seconds(validity.grace)
    assert before + seconds(validity.held_for) <= held_until


def test_prefixes_keep_fleets_apart(world, redis):
    for prefix in ("blue:", "green:", None):
        world.sidecar(redis, prefix=prefix).session().acquire("stock", wait=0)
    world.sidecar(redis, redisson=True).session().acquire("stock", wait=0)

    assert redis.lock_keys() == ["blue:stock", "green:stock", "sidelock:stock", "stock"]


def test_databases_keep_fleets_apart(world, redis):
    first, second = (world.sidecar(f"{redis.url}/{number}").session() for number in (0, 3))

    first.acquire("stock", wait=0)
    second.acquire("stock", wait=0)

    assert redis.connect(db=3).exists("sidelock:stock")


def test_pods_with_one_identity_still_exclude_each_other(fleet):
    holder, twin = fleet.sessions(2, identity="same")
    lease = holder.acquire("stock", owner="worker")

    twin.busy("stock", owner="worker")

    assert twin.release(lease).result == pb.RELEASE_RESULT_NOT_HELD
    holder.unlock(lease)


def test_a_foreign_release_changes_nothing(fleet):
    holder, other_pod = fleet.sessions(2)
    lease = holder.acquire("stock")

    for stranger in (other_pod, holder.pod.session()):
        assert stranger.release(lease).result == pb.RELEASE_RESULT_NOT_HELD
    with refused(Code.NOT_FOUND, "session"):
        other_pod.call("Release", session_id=holder.id, lease_id=lease.lease_id)

    other_pod.busy("stock", lease_id=99)
    holder.unlock(lease)


@pytest.mark.parametrize("same_pod", [True, False], ids=["same-pod", "other-pod"])
def test_a_repeated_release_leaves_the_next_holder_alone(fleet, same_pod):
    first = fleet.session()
    second = first.pod.session() if same_pod else fleet.session()
    lease = first.acquire("stock")
    waiter = second.start_acquire("stock")
    second.pod.wait_for_waiters(1)
    first.unlock(lease)
    next_lease = waiter.result()

    assert first.release(lease).result == pb.RELEASE_RESULT_NOT_HELD

    assert first.inspect("stock").holder_count == 1
    second.unlock(next_lease)


def test_the_release_of_a_replaced_lease_leaves_the_new_holder_alone(fleet):
    first, second = fleet.sessions(2)
    stale = first.acquire("stock")
    fleet.wait_until_stored("stock")
    fleet.on_key("DEL", "stock")
    fresh = second.acquire("stock", wait=0)

    assert first.release(stale).result == pb.RELEASE_RESULT_LOST

    assert fresh.token > stale.token
    assert first.busy("stock").holder == "pod-2"
    second.unlock(fresh)


def test_a_lease_can_be_released_on_another_connection(sidecar):
    session = sidecar.session()
    lease = session.acquire("stock")

    answer = sidecar.client("grpc").call("Release", session_id=session.id, lease_id=lease.lease_id)

    assert answer.result == pb.RELEASE_RESULT_RELEASED
    session.acquire("stock", wait=0)


def test_tokens_rise_from_pod_to_pod(fleet):
    sessions = fleet.sessions(2)
    tokens = []
    for session in sessions * 20:
        lease = session.acquire("stock")
        tokens.append(lease.token)
        session.unlock(lease)

    assert tokens == sorted(set(tokens))
    assert tokens[0] > 0 and tokens[-1] < 2**53


def test_tokens_rise_past_those_of_a_pod_that_handed_over_locally(fleet):
    busy_pod, other = fleet.sessions(2)
    first = busy_pod.acquire("stock")
    waiters = [busy_pod.start_acquire("stock") for _ in range(300)]
    busy_pod.pod.wait_for_waiters(300)
    tokens = [first.token]
    busy_pod.unlock(first)
    for waiter in waiters:
        tokens.append(waiter.result().token)
        busy_pod.unlock(waiter)

    tokens.append(other.acquire("stock").token)

    assert tokens == sorted(set(tokens))


def test_handed_over_tokens_are_set_aside_while_the_counter_leads_the_clock(world, redis, sidecar):
    session, other = sidecar.session(), world.sidecar(redis).session()
    session.unlock(session.acquire("warm-up"))
    (state,) = (key for key in redis.client.scan_iter() if redis.client.hexists(key, "counter"))

    # A renewal soon after the hand-over also raises the counter, so one round proves little.
    for _ in range(20):
        clock_seconds, clock_micros = redis.client.time()
        redis.client.hset(state, "counter", (clock_seconds + 3) * 10**6 + clock_micros)
        handed_over, _ = session.acquire_by_hand_over("stock")
        session.unlock(handed_over)
        later = other.acquire("stock")
        assert later.token > handed_over.token
        other.unlock(later)


def test_tokens_rise_though_redis_forgot_its_counter(world, redis, sidecar):
    session = sidecar.session()
    lease = session.acquire("stock")
    session.unlock(lease)
    redis.restart()

    assert world.sidecar(redis).session().acquire("stock").token > lease.token
