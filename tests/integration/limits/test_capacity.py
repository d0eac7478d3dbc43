"""The sizes that a sidecar is meant for, and that nothing is left afterwards."""

import pytest

from integration.limits.floods import (
    FLOOD_PATIENCE,
    MIB,
    acquires,
    allow_many_descriptors,
    finish_all,
    lock_and_release,
    releases,
)
from support.api import pb
from support.waiting import wait_until

# Each takes seconds alone, and minutes on an overloaded machine.
pytestmark = pytest.mark.timeout(400)


def test_a_hundred_thousand_leases_are_held_renewed_and_freed(redis, sidecar):
    session = sidecar.session()

    answers = finish_all(session, acquires(session, ([f"order:{at}"] for at in range(100_000))))

    assert sum(answer.lease.token > 0 for answer in answers) == 100_000
    last_granted = answers[-1].lease.validity.held_until_boottime_nanos
    session.events.next(
        lambda event: event.heartbeat.validity.held_until_boottime_nanos > last_granted,
        FLOOD_PATIENCE,
    )
    assert session.status(page_size=1).held == 100_001 and session.losses == []
    assert redis.client.exists(*(f"sidelock:order:{at}" for at in range(0, 100_000, 100))) == 1000
    session.close()
    wait_until(lambda: redis.client.dbsize() < 10, timeout=FLOOD_PATIENCE)


def test_ten_thousand_waiters_on_one_name_are_served_in_order(sidecar):
    session = sidecar.session()
    first = session.acquire("stock")
    waiters = session.transport.start_all(acquires(session, [["stock"]] * 10_000))
    sidecar.wait_for_waiters(10_000)

    leases = [first]
    for waiter in waiters:
        session.start_release(leases[-1])
        leases.append(waiter.result().lease)

    tokens = [lease.token for lease in leases]
    assert tokens == sorted(set(tokens))


def test_ten_thousand_waiters_on_their_own_names_are_all_woken(world, redis, sidecar):
    holder, other = world.sidecar(redis).session(), sidecar.session()
    names = [[f"order:{at}"] for at in range(10_000)]
    finish_all(holder, acquires(holder, names))
    waiters = other.transport.start_all(acquires(other, names))
    wait_until(lambda: holder.inspect(names[-1][0]).waiting)

    holder.close()

    assert all(waiter.result().HasField("lease") for waiter in waiters)


def test_a_thousand_connections_each_hold_a_lock(sidecar):
    allow_many_descriptors()
    descriptors = sidecar.descriptors
    clients = [sidecar.client() for _ in range(1000)]

    for stream in [client.hold(f"order:{at}") for at, client in enumerate(clients)]:
        stream.event("held")

    assert sidecar.status(page_size=1).held == 1001
    for client in clients:
        client.close()
    wait_until(lambda: sidecar.status().held == 1 and sidecar.descriptors <= descriptors + 2)


def test_a_hundred_thousand_names_leave_nothing_in_redis_or_in_memory(redis, sidecar):
    session = sidecar.session()

    def churn(rounds):
        for number in rounds:
            lock_and_release(session, (f"order:{number}:{at}" for at in range(2000)))
        return sidecar.memory, redis.client.dbsize(), redis.client.info("memory")["used_memory"]

    memory, keys, redis_memory = churn(range(10))
    memory_after, keys_after, redis_memory_after = churn(range(10, 50))
    # A stall can raise the peak of the buffers once, but a leak shows in every span.
    if memory_after - memory >= 2 * MIB:
        memory, memory_after = memory_after, churn(range(50, 90))[0]

    assert keys_after == keys
    # Less than 32 bytes a name, the least that ASan's allocator gives out.
    assert memory_after - memory < 2 * MIB
    assert redis_memory_after - redis_memory < 2 * MIB


@pytest.mark.all
def test_memory_stays_flat_under_every_kind_of_call(world, redis, proxy, start_capped):
    sidecar, rival = start_capped(proxy), world.sidecar(redis).session()
    busy = [f"busy:{at}" for at in range(100)]
    finish_all(rival, acquires(rival, ([name] for name in busy)))

    def one_round(number):
        session = sidecar.session()
        names = [f"order:{number}:{at}" for at in range(100)]
        lock_and_release(session, names, mode=pb.MODE_SHARED, max_hold=60)
        finish_all(session, acquires(session, ([name] for name in busy), wait=0))
        finish_all(session, acquires(session, [names[:8]] * 20, owner="worker"))
        finish_all(session, releases(session, range(10**6, 10**6 + 100)))
        session.transport.start_all(acquires(session, ([name] for name in busy)))
        for watch in [session.watch(name) for name in names[:20]]:
            watch.next()
        session.revoke(names[0])
        session.list(prefix="order")
        session.status()
        session.close()
        if number % 10 == 5:
            proxy.cut()
            sidecar.session().acquire(f"reconnected:{number}")

    def usage(rounds):
        for number in rounds:
            one_round(number)
        sidecar.hang_up_clients()
        wait_until(lambda: len(redis.lock_keys()) == len(busy))
        return sidecar.memory, sidecar.descriptors

    memory, descriptors = usage(range(40))
    memory_after, descriptors_after = usage(range(40, 120))

    assert memory_after - memory < 2 * MIB
    assert descriptors_after <= descriptors + 1
