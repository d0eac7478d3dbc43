"""Trying, waiting and cancelling; who is next; and that waiting costs nothing."""

import itertools
import math

import pytest

from support.api import Code, pb
from support.client import refused
from support.waiting import now, stays_true, still_waiting, wait_until


def test_a_waiter_is_woken_by_the_release_not_by_the_ttl(fleet):
    holder, other = fleet.sessions(2)
    lease = holder.acquire("stock")
    waiter = fleet.queue(other, "stock")
    still_waiting(waiter)

    holder.unlock(lease)

    assert waiter.result(timeout=5).token > lease.token


@pytest.mark.parametrize("name", ["{a}b", "a{b", "a{}b", "a}b", "sp ace\n*"])
def test_waiters_on_odd_names_are_woken_too(fleet, name):
    holder, other = fleet.sessions(2)
    lease = holder.acquire(name)
    waiter = fleet.queue(other, name)

    holder.unlock(lease)

    assert waiter.result(timeout=5).token > lease.token


@pytest.mark.timed
def test_waiting_asks_redis_nothing_about_the_lock(fleet):
    holder, *others = fleet.sessions(3)
    holder.acquire("stock")
    waiters = [fleet.queue(other, "stock") for other in others for _ in range(5)]
    still_waiting(*waiters, seconds=0.3)
    start, calls, cpu = now(), fleet.script_calls(), others[0].pod.cpu_seconds

    with fleet.commands() as commands:
        still_waiting(*waiters, seconds=1.5)

    # The holder's sidecar also names the lock in its trial of Redis, every five seconds.
    calls_of_locks = [each for each in commands if each.startswith("EVAL") and "trial" not in each]
    assert [call for call in calls_of_locks if "stock" in call] == []
    # However many wait, a pod checks in once a second, and may be asked to look and to confirm it.
    allowance = 3 * 3 * math.ceil(now() - start) * len(fleet.deployment.primaries)
    assert fleet.script_calls() - calls <= allowance
    assert others[0].pod.cpu_seconds - cpu < 0.1


def test_a_wait_ends_busy_at_its_deadline_and_leaves_the_queue(fleet):
    holder, other = fleet.sessions(2)
    lease = holder.acquire("stock")

    for rival in (other, holder.pod.session()):
        start = now()
        assert rival.busy("stock", wait=0.2).holder == "pod-1"
        assert 0.2 <= now() - start < 5

    wait_until(lambda: not holder.inspect("stock").waiting)
    holder.unlock(lease)
    fleet.wait_until_empty()


def test_a_short_wait_behind_a_long_one_ends_on_time(fleet):
    holder, other = fleet.sessions(2)
    lease = holder.acquire("stock")
    patient = fleet.queue(other, "stock")

    assert other.busy("stock", wait=0.1).holder == "pod-1"
    assert other.busy("stock").holder == "pod-1"

    holder.unlock(lease)
    patient.result(timeout=5)


@pytest.mark.parametrize("transport", ["ttrpc", "grpc"])
def test_a_call_deadline_shortens_the_wait_so_that_the_answer_arrives(sidecar, transport):
    session = sidecar.session(transport)
    session.acquire("stock")

    waiter = session.start_acquire("stock", deadline=1)

    assert waiter.call.result().busy.holder == "pod-1"


def test_release_cancels_a_wait(fleet):
    holder, other = fleet.sessions(2)
    lease = holder.acquire("stock")
    cancelled, behind = fleet.queue(other, "stock"), fleet.queue(other, "stock")

    assert other.release(cancelled).result == pb.RELEASE_RESULT_CANCELLED

    with refused(Code.CANCELLED):
        cancelled.result()
    holder.unlock(lease)
    other.unlock(behind.result(timeout=5))
    fleet.wait_until_empty()


def test_a_cancelled_grpc_call_leaves_no_waiter(sidecar):
    session = sidecar.session("grpc")
    lease = session.acquire("stock")
    waiter = session.start_acquire("stock")
    sidecar.wait_for_waiters(1)

    waiter.call.cancel()

    sidecar.wait_for_waiters(0)
    session.unlock(lease)
    session.acquire("stock", wait=0)


def test_a_pod_serves_its_waiters_in_order(fleet):
    pod = fleet.pod()
    holder, *others = (pod.session() for _ in range(4))
    lease = holder.acquire("stock")
    line = []
    for session in others * 4:
        line.append((session, session.start_acquire("stock")))
        pod.wait_for_waiters(len(line))

    holder.unlock(lease)

    while line:
        session, waiter = line.pop(0)
        waiter.result()
        assert session.status().held == 1 and not any(later.done for _, later in line)
        session.unlock(waiter)


def test_pods_are_served_in_order(fleet):
    holder, *others = fleet.sessions(4)
    lease = holder.acquire("stock")
    others = [others[2], others[0], others[1]]
    waiters = [fleet.queue(other, "stock") for other in others]
    assert holder.inspect("stock").waiting == ["pod-4", "pod-2", "pod-3"]

    holder.unlock(lease)

    for other, waiter in zip(others, waiters, strict=True):
        waiter.result()
        other.unlock(waiter)
    fleet.wait_until_empty()


def test_a_try_does_not_pass_the_queue(fleet):
    holder, other = fleet.sessions(2)
    lease = holder.acquire("stock")
    waiter = fleet.queue(other, "stock")

    holder.start_release(lease)

    holder.busy("stock")
    waiter.result()


@pytest.mark.parametrize("callers", [1, 8])
def test_a_pod_that_locks_in_a_tight_loop_gives_another_its_turn(fleet, callers):
    greedy, other = fleet.sessions(2)
    line = [greedy.start_acquire("stock") for _ in range(callers)]
    line[0].result()
    waiter = fleet.queue(other, "stock")
    start = now()

    while not waiter.done:
        assert now() - start < 5
        greedy.start_release(line.pop(0))
        line.append(greedy.start_acquire("stock"))
        wait_until(lambda: line[0].done or waiter.done)

    waiter.result()
    assert not any(behind.done for behind in line)


@pytest.mark.timed
def test_five_dead_pods_in_the_queue_delay_a_newcomer_by_seconds_at_most(fleet):
    holder, newcomer, *doomed = fleet.sessions(7)
    lease = holder.acquire("stock")
    for session in doomed:
        fleet.queue(session, "stock")
    fleet.wait_until_uninvited("stock")
    for session in doomed:
        session.pod.kill()

    holder.unlock(lease)

    newcomer.unlock(newcomer.acquire("stock", wait=6))
    fleet.wait_until_empty()


def test_a_frozen_pod_is_passed_over_and_gets_the_lock_when_it_wakes(fleet):
    holder, frozen, behind = fleet.sessions(3)
    lease = holder.acquire("stock")
    late, next_up = fleet.queue(frozen, "stock"), fleet.queue(behind, "stock")
    fleet.wait_until_uninvited("stock")
    frozen.pod.pause()

    holder.unlock(lease)
    passed = next_up.result(timeout=5)
    frozen.pod.resume()
    still_waiting(late)
    behind.unlock(passed)

    assert late.result(timeout=5).token > passed.token


def test_a_queue_of_dead_pods_leaves_no_key(fleet):
    holder, doomed = fleet.sessions(2)
    lease = holder.acquire("stock")
    fleet.queue(doomed, "stock")
    fleet.wait_until_uninvited("stock")
    doomed.pod.kill()

    holder.unlock(lease)

    fleet.wait_until_empty()


def test_a_release_that_races_with_a_new_waiter_is_not_missed(fleet):
    holder, other = fleet.sessions(2)
    for number, barriers in zip(range(40), itertools.cycle(range(4))):
        lease = holder.acquire(f"order:{number}")
        waiter = other.start_acquire(f"order:{number}")
        for _ in range(barriers):
            other.status()
        holder.unlock(lease)
        other.unlock(waiter.result(timeout=5))


def test_subscriptions_end_with_the_waits(world, redis, sidecar):
    holder, other = sidecar.session(), world.sidecar(redis).session()

    def channels():
        return [channel for channel in redis.client.pubsub_channels() if "stock" in channel]

    holder.acquire("stock")
    waiter = other.start_acquire("stock")
    wait_until(channels)
    other.release(waiter)

    wait_until(lambda: not channels())
    stays_true(lambda: not channels(), 0.1)
