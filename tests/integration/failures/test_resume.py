"""Leases are carried through a restart of their sidecar."""

import pytest

from support.api import Code, pb, seconds
from support.client import refused
from support.waiting import now, stays_true, still_waiting, wait_until

KINDS = {
    "exclusive": (["stock"], {}),
    "shared": (["stock"], {"mode": pb.MODE_SHARED}),
    "permit": (["stock"], {"permits": 1}),
    "several": (["stock", "payroll"], {}),
}


def after_restart(session):
    return session.pod.restart().session()


@pytest.mark.parametrize("kind", KINDS)
def test_a_resumed_lease_has_its_token_and_is_released_as_usual(world, redis, sidecar, kind):
    names, fields = KINDS[kind]
    old, rival = sidecar.session(), world.sidecar(redis).session()
    lease = old.acquire(*names, **fields)
    waiter = rival.start_acquire("stock")

    for _ in range(2):
        new = after_restart(old)
        resumed = new.start_resume(old, lease, *names, **fields).result()
        assert resumed.token == lease.token
        old, lease = new, resumed

    new.busy("stock")
    assert not waiter.done and new.inspect("stock").holder_count == 1
    new.unlock(resumed)
    assert waiter.result(timeout=5).token > resumed.token
    assert redis.lock_keys() == ["sidelock:stock"]


def test_a_resumed_lease_is_renewed(world, redis):
    old = world.sidecar(redis, ttl="4s").session()
    lease = old.acquire("stock")
    new = after_restart(old)

    resumed = new.start_resume(old, lease, "stock").result()

    stays_true(lambda: new.holds(resumed) and redis.client.exists("sidelock:stock"), 4.3)


def test_re_entries_are_resumed_with_their_count(sidecar):
    old = sidecar.session()
    leases = [old.acquire("stock", owner="worker") for _ in range(3)]
    new = after_restart(old)

    calls = [new.start_resume(old, lease, "stock", owner="worker") for lease in leases]

    resumed = [call.result() for call in calls]
    assert {lease.token for lease in resumed} == {leases[0].token}
    for left in (2, 1, 0):
        new.busy("stock")
        assert new.release(resumed.pop()).hold_count == left
    new.acquire("stock", wait=0)


def test_a_lease_that_was_handed_over_in_its_pod_is_resumed(sidecar):
    old = sidecar.session()
    lease, _ = old.acquire_by_hand_over("stock")
    new = after_restart(old)

    assert new.start_resume(old, lease, "stock").result().token == lease.token

    waiter = new.start_acquire("stock")
    new.unlock(1)
    assert waiter.result().token > lease.token


def test_a_resume_passes_a_local_waiter_that_came_first(sidecar):
    old = sidecar.session()
    lease = old.acquire("stock")
    new = after_restart(old)
    waiter = new.start_acquire("stock")
    wait_until(lambda: new.inspect("stock").waiting)

    resumed = new.start_resume(old, lease, "stock").result()

    still_waiting(waiter)
    new.unlock(resumed)
    waiter.result(timeout=5)


def test_a_resume_keeps_the_limits(sidecar):
    old = sidecar.session()
    limits = {"max_hold": 900, "min_hold": 600}
    lease = old.acquire("report", **limits)
    new = after_restart(old)

    resumed = new.start_resume(old, lease, "report", **limits).result()

    assert resumed.limit.held_until_boottime_nanos == lease.limit.held_until_boottime_nanos
    new.unlock(resumed)
    assert 570 < new.busy("report").remaining_ttl.seconds < 600


def test_a_downgraded_lease_is_resumed_as_shared(sidecar):
    old = sidecar.session()
    lease = old.acquire("catalog")
    old.downgrade(lease)
    new = after_restart(old)

    new.start_resume(old, lease, "catalog", mode=pb.MODE_SHARED).result()

    new.acquire("catalog", mode=pb.MODE_SHARED, wait=0)
    new.busy("catalog")


def test_a_lease_that_ran_out_is_not_resumed(world, redis):
    old = world.sidecar(redis, ttl="1s").session()
    lease = old.acquire("stock")
    old.pod.kill()
    wait_until(lambda: now() > old.stopped_by(lease))
    new = after_restart(old)

    with refused(Code.ABORTED):
        new.start_resume(old, lease, "stock").result()

    wait_until(lambda: redis.lock_keys() == [])


@pytest.mark.parametrize("fate", ["taken", "deleted", "revoked"])
def test_a_lease_that_was_lost_meanwhile_is_not_resumed(world, redis, sidecar, fate):
    old, rival = sidecar.session(), world.sidecar(redis).session()
    lease = old.acquire("stock")
    sidecar.kill()
    if fate == "revoked":
        rival.revoke("stock")
    else:
        redis.client.delete("sidelock:stock")
    taken = rival.acquire("stock") if fate == "taken" else None
    new = after_restart(old)

    with refused(Code.ABORTED):
        new.start_resume(old, lease, "stock").result()

    assert new.status().held == 0
    if taken:
        new.close()
        stays_true(lambda: rival.inspect("stock").holders[0].token == taken.token, 0.1)


def test_a_re_entry_cannot_free_the_lock_of_a_lease_that_was_not_resumed(world, redis, sidecar):
    old, rival = sidecar.session(), world.sidecar(redis).session()
    outer, inner = (old.acquire("stock", owner="worker") for _ in range(2))
    sidecar.kill()
    rival.revoke("stock")
    new = after_restart(old)
    with refused(Code.ABORTED):
        new.start_resume(old, outer, "stock", owner="worker").result()

    redis.client.client_pause(500)  # so that the release comes before the resume is answered
    new.release(new.start_resume(old, inner, "stock", owner="worker"))

    new.acquire("other")
    stays_true(lambda: redis.client.exists("sidelock:stock"), 0.1)


def test_a_lease_that_was_resumed_first_cannot_free_the_lock_of_one_that_was_not(redis, sidecar):
    old = sidecar.session()
    outer = old.acquire("stock", owner="worker")
    inner = old.acquire("payroll", "stock", owner="worker")
    new = after_restart(old)
    resumed = new.start_resume(old, outer, "stock", owner="worker").result()
    given_up = pb.Resume(token=inner.token, receipt=inner.receipt, held_until_boottime_nanos=1)
    with refused(Code.ABORTED):
        new.acquire("payroll", "stock", owner="worker", resume=given_up)

    new.release(resumed)

    new.acquire("other")
    stays_true(lambda: redis.client.exists("sidelock:stock"), 0.1)


@pytest.mark.parametrize("resume", ["answered", "unanswered"])
def test_a_release_can_keep_the_lock_for_a_lease_that_is_resumed_later(redis, sidecar, resume):
    old = sidecar.session()
    outer = old.acquire("stock", owner="worker")
    inner = old.acquire("stock", owner="worker", mode=pb.MODE_SHARED)
    new = after_restart(old)
    if resume == "unanswered":
        redis.client.client_pause(500)
    resumed = new.start_resume(old, outer, "stock", owner="worker")
    if resume == "answered":
        resumed.result()

    new.start_release(resumed, keep_closed=True).result()

    new.acquire("other")
    stays_true(lambda: redis.client.exists("sidelock:stock"), 0.1)
    new.release(new.start_resume(old, inner, "stock", owner="worker", mode=pb.MODE_SHARED).result())
    assert not redis.client.exists("sidelock:stock")


def test_an_unlocked_writer_does_not_orphan_the_locks_of_its_owner(redis, sidecar):
    old = sidecar.session()
    held = old.acquire("a", owner="worker")
    unlocked = old.acquire("a", "b", owner="worker")
    shared = old.acquire("b", owner="worker", mode=pb.MODE_SHARED)
    new = after_restart(old)
    writer = new.start_resume(old, held, "a", owner="worker").result()
    reader = new.start_resume(old, shared, "b", owner="worker", mode=pb.MODE_SHARED).result()
    new.release(new.start_resume(old, unlocked, "a", "b", owner="worker"))

    new.release(writer)
    new.release(reader)

    assert not redis.client.exists("sidelock:a", "sidelock:b")


def test_a_resumed_re_entry_that_runs_out_leaves_the_key_to_the_outer_lease(redis, sidecar):
    old = sidecar.session()
    old.acquire("stock", owner="worker")
    inner = old.acquire("stock", owner="worker", max_hold=4)
    new = after_restart(old)

    new.wait_for_loss(new.start_resume(old, inner, "stock", owner="worker", max_hold=4).result())

    stays_true(lambda: redis.client.exists("sidelock:stock"), 2.5)


@pytest.mark.parametrize("revoked", ["before", "after"])
def test_a_success_and_a_revoke_do_not_free_a_lock_that_is_kept(world, redis, sidecar, revoked):
    old, rival = sidecar.session(), world.sidecar(redis).session()
    job = old.acquire("job", owner="worker", once=60)
    inner, _not_resumed = (old.acquire("job", owner="worker") for _ in range(2))
    new = after_restart(old)
    job = new.start_resume(old, job, "job", owner="worker", once=60).result()
    inner = new.start_resume(old, inner, "job", owner="worker").result()
    new.release(job, succeeded=True, keep_closed=True)

    if revoked == "before":
        rival.revoke("job")
        new.wait_for_loss(inner)
    new.release(inner, keep_closed=True)
    new.acquire("other")
    if revoked == "after":
        rival.revoke("job")

    stays_true(lambda: redis.client.exists("sidelock:job"), 0.1)


def test_a_receipt_does_not_open_another_name(sidecar):
    old = sidecar.session()
    lease = old.acquire("stock")
    new = after_restart(old)

    with refused(Code.ABORTED):
        new.start_resume(old, lease, "payroll").result()


def test_a_lease_is_never_valid_in_two_sessions(sidecar):
    old = sidecar.session()
    lease = old.acquire("stock")
    first, second = after_restart(old), sidecar.session()
    resumed = first.start_resume(old, lease, "stock").result()

    copy = second.start_resume(old, lease, "stock")

    copy.call.wait()
    assert copy.call.error or first.wait_for_loss(resumed)


def test_a_resume_waits_for_redis(world, proxy):
    old = world.sidecar(proxy).session()
    lease = old.acquire("stock")
    proxy.refuse()
    new = old.pod.restart(wait="socket").session()

    resuming = new.start_resume(old, lease, "stock", wait=0)

    still_waiting(resuming, seconds=1.3)
    proxy.heal()
    assert resuming.result().token == lease.token


def test_a_lease_survives_a_restart_of_both_its_sidecar_and_redis(world, redis):
    old = world.sidecar(redis, ttl="4s", settle="4s").session()
    lease = old.acquire("stock")
    old.pod.kill()
    redis.restart()
    new = old.pod.restart(wait="socket").session()

    assert new.start_resume(old, lease, "stock").result().token == lease.token

    assert new.inspect("stock").holders[0].token == lease.token


def test_a_lease_that_is_handed_over_was_told_that_it_might_be(sidecar):
    session = sidecar.session()

    def hand_over():
        lease = session.acquire("a")
        first, second = session.start_acquire("a"), session.start_acquire("a")
        session.start_release(lease)
        session.start_release(earlier := first.result())
        session.unlock(later := second.result())
        return later.receipt[:16] == earlier.receipt[:16] and earlier

    assert seconds(wait_until(hand_over, "a hand-over").hand_over_time) > 0
    alone = session.acquire("b")
    assert alone.HasField("hand_over_time")
    assert seconds(alone.hand_over_time) == 0
