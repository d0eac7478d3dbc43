"""A job with `once` succeeds once. failures/test_once_through_faults.py has the faults."""

import pytest

from support.api import Code, pb, seconds
from support.client import Session, refused
from support.waiting import now, still_waiting, wait_until

ONCE = {"once": 600}
# Waiters that were not woken by a message would outlast the tests' patience.
SLOW = {"ttl": "10m"}


def succeed(session, name, **fields):
    session.unlock(session.acquire(name, **(ONCE | fields)), succeeded=True)


def wait_until_done_everywhere(fleet, name):
    """A Redlock release does not wait for the slower servers."""
    wait_until(lambda: all(fleet.on_key("HEXISTS", name, "done")), "the success")


def test_waiters_and_latecomers_hear_who_did_the_job_and_when(fleet):
    pod = fleet.pod(**SLOW)
    runner, neighbour, other = pod.session(client="report[7]"), pod.session(), fleet.session(**SLOW)
    began = now()
    lease = runner.acquire("job", **ONCE)
    waiters = [fleet.queue(other, "job", **ONCE), other.start_acquire("job", once=5)]
    waiters.append(neighbour.start_acquire("job", **ONCE))
    assert other.busy("job", **ONCE).holder == pod.identity
    still_waiting(*waiters)

    ended = now()
    runner.unlock(lease, succeeded=True)

    waiters += [each.start_acquire("job", wait=0, **ONCE) for each in (runner, other)]
    for done in [waiter.skipped() for waiter in waiters]:
        assert (done.name, done.holder, done.client) == ("job", pod.identity, "report[7]")
        assert 0 <= seconds(done.age) <= now() - ended + 0.01
        assert 600 - (now() - began) - 0.01 <= seconds(done.remaining) < 600 + now() - ended
    wait_until_done_everywhere(fleet, "job")
    [holder] = other.inspect("job").holders
    assert holder.gone and holder.done and holder.client == "report[7]"


def test_one_waiter_takes_over_from_a_job_that_fails_dies_or_is_revoked(fleet):
    sessions = fleet.sessions(4, **SLOW)
    lease = sessions[0].acquire("job", **ONCE)
    runner = sessions.pop(0)
    waiting = {session: fleet.queue(session, "job", **ONCE) for session in sessions}

    def revoked(runner, lease):
        assert sessions[0].revoke("job") == 1
        runner.wait_for_loss(lease)
        assert runner.release(lease, succeeded=True).result == pb.RELEASE_RESULT_LOST

    for end in (Session.unlock, revoked, lambda runner, _: runner.close()):
        end(runner, lease)
        runner = wait_until(lambda: next((s for s, call in waiting.items() if call.done), None))
        lease = waiting.pop(runner).result()
        still_waiting(*waiting.values(), seconds=0.05)

    runner.unlock(lease)
    fleet.wait_until_empty()


def test_a_caller_without_once_finds_the_lock_closed_until_it_is_revoked(fleet):
    runner, other = fleet.sessions(2, **SLOW)
    succeed(runner, "job")
    wait_until_done_everywhere(fleet, "job")
    assert other.busy("job").holder == runner.pod.identity
    assert other.busy("job", mode=pb.MODE_SHARED).holder == runner.pod.identity
    plain = fleet.queue(other, "job")
    # It does not hide the success from a job that is behind it.
    other.start_acquire("job", **ONCE).skipped()
    assert not plain.done

    assert other.revoke("job") == 1

    other.unlock(plain.result())
    other.unlock(other.acquire("job", **ONCE))
    fleet.wait_until_empty()


@pytest.mark.timed
def test_the_job_may_run_again_when_its_time_is_over(fleet):
    runner, other = fleet.sessions(2)
    began = now()
    succeed(runner, "job", once=1)

    other.unlock(other.acquire("job"))

    assert now() - began >= 1
    fleet.wait_until_empty()
    other.acquire("job", **ONCE)


def test_waiters_hear_of_a_job_that_outlasted_its_time(sidecar):
    runner, other = sidecar.session(), sidecar.session()
    lease = runner.acquire("job", once=1)
    waiter = other.start_acquire("job", once=1)
    still_waiting(waiter, seconds=1.1)

    runner.unlock(lease, succeeded=True)

    assert seconds(waiter.skipped().remaining) <= 1.001


def test_hold_takes_once(sidecar):
    client = sidecar.client("grpc")
    hold = client.hold("job", client="cron", value="v", **ONCE)
    held = hold.event("held")
    second = client.hold("job", **ONCE)

    client.call("Release", session_id=held.session_id, lease_id=held.lease.lease_id, succeeded=True)

    assert second.event("done").client == "cron"
    second.result()


def test_success_means_nothing_without_once(sidecar):
    session = sidecar.session()
    session.unlock(session.acquire("job"), succeeded=True)
    session.unlock(session.acquire("job", min_hold=600), succeeded=True)
    session.busy("job", **ONCE)


def test_a_success_waits_for_the_owners_other_leases(sidecar):
    session = sidecar.session()
    job = session.acquire("job", owner="me", **ONCE)
    inner = session.acquire("job", owner="me")
    session.unlock(job, succeeded=True)
    session.busy("job", **ONCE)

    session.unlock(inner)

    session.start_acquire("job", **ONCE).skipped()


def test_what_once_cannot_be_combined_with(sidecar):
    session = sidecar.session()
    for names, fields in [("ab", {}), ("a", {"mode": pb.MODE_SHARED}), ("a", {"permits": 2})]:
        with refused(Code.INVALID_ARGUMENT, "one exclusive name"):
            session.acquire(*names, **ONCE, **fields)
    for once in (-1, 400 * 86400):
        with refused(Code.INVALID_ARGUMENT, "366 days"):
            session.acquire("a", once=once)
    lease = session.acquire("a", "a", owner="me", **ONCE)
    with refused(Code.INVALID_ARGUMENT, "cannot re-enter"):
        session.acquire("a", owner="me", **ONCE)
    with refused(Code.INVALID_ARGUMENT, "only exclusively"):
        session.acquire("a", owner="me", mode=pb.MODE_SHARED)
    with refused(Code.INVALID_ARGUMENT, "cannot be downgraded"):
        session.downgrade(lease)
