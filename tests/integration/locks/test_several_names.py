"""One lease on several names: all or none."""

import pytest

from support.api import Code, pb
from support.client import refused
from support.waiting import still_waiting, wait_until

NAMES = [f"account:{number:02}" for number in range(64)]


def test_a_lease_holds_each_of_its_names(fleet):
    holder, rival = fleet.sessions(2)

    lease = holder.acquire(*reversed(NAMES))

    for name in NAMES[::9]:
        rival.busy(name)
    holder.unlock(lease)
    rival.unlock(rival.acquire(*NAMES, wait=5))
    fleet.wait_until_empty()


def test_free_names_are_taken_in_one_script_call_and_released_in_another(redis, sidecar):
    session = sidecar.session()
    session.unlock(session.acquire("warm-up"))

    with redis.connect().monitor() as monitor:
        lease = session.acquire(*NAMES[:20])
        redis.client.echo("granted")
        session.unlock(lease)
        redis.client.echo("released")
        taking, releasing = (
            list(iter(lambda: monitor.next_command()["command"], f"ECHO {end}"))
            for end in ("granted", "released")
        )

    # A renewal may follow the grant at any time. Its words begin with a token.
    for commands, letter in ((taking, "t"), (releasing, "r")):
        calls = [line for line in commands if line.startswith("EVAL") and "account:" in line]
        assert sum(f" 20 {letter} 20 " in call for call in calls) == 1
        assert not any(" N x " in call or " A x " in call or " a 1 " in call for call in calls)


def test_a_lease_that_waits_for_a_name_keeps_none_of_the_later_ones(fleet):
    holder, patient = fleet.sessions(2)
    lease = holder.acquire("m")
    waiter = patient.start_acquire("a", "m", "z")
    wait_until(lambda: holder.inspect("m").waiting)

    holder.unlock(holder.acquire("z", wait=5))

    assert holder.inspect("a").holders
    holder.unlock(lease)
    waiter.result(timeout=5)


@pytest.mark.parametrize("wait", [0, 0.2])
def test_one_busy_name_leaves_none_held(fleet, wait):
    holder, rival = fleet.sessions(2)
    holder.acquire("m")

    assert rival.busy("z", "m", "a", wait=wait).name == "m"

    holder.acquire("a", "z", wait=5)


def test_a_cancelled_wait_gives_back_the_names_it_had(fleet):
    holder, rival = fleet.sessions(2)
    holder.acquire("z")
    waiter = rival.start_acquire("a", "z")
    wait_until(lambda: holder.inspect("a").holders)

    rival.release(waiter)

    holder.acquire("a", wait=5)


def test_a_key_that_is_not_a_lock_leaves_none_held(fleet):
    session = fleet.session()
    fleet.on_key("SET", "z", "precious")

    with refused(Code.INVALID_ARGUMENT, "not a lock"):
        session.acquire("a", "z")

    wait_until(lambda: fleet.keys() == [fleet.key("z")])


def test_a_name_given_twice_does_not_wait_for_itself(sidecar):
    session = sidecar.session()

    session.acquire("a", "b", "a", wait=0)

    assert session.status().leases[0].names == ["a", "b"]


def test_opposite_orders_do_not_deadlock(fleet):
    sessions = fleet.sessions(2)
    for _ in range(10):
        line = [(sessions[0], sessions[0].start_acquire("a", "b", "c"))]
        line += [(sessions[1], sessions[1].start_acquire("c", "b", "a"))]
        while line:
            session, waiter = wait_until(lambda line=line: [at for at in line if at[1].done])[0]
            line.remove((session, waiter))
            session.unlock(waiter.result())


def test_the_one_token_is_in_order_on_every_name(fleet):
    first, second = fleet.sessions(2)
    for name in NAMES[:6]:
        tokens = []
        for session, names in ((first, [name]), (second, NAMES[:6]), (first, [name])):
            lease = session.acquire(*names)
            tokens.append(lease.token)
            session.unlock(lease)
        assert tokens == sorted(set(tokens))


def test_losing_one_name_is_losing_the_lease(fleet):
    holder, rival = fleet.sessions(2)
    lease = holder.acquire("a", "b")
    waiter = fleet.queue(rival, "a")

    rival.revoke("b")

    assert holder.wait_for_loss(lease, timeout=5)[0].reason == pb.LOSS_REASON_REVOKED
    still_waiting(waiter)
    assert holder.release(lease).result == pb.RELEASE_RESULT_LOST
    waiter.result(timeout=5)
    rival.acquire("b", wait=5)


def test_a_name_is_kept_alive_while_the_next_is_awaited(world, redis):
    holder, patient = (world.sidecar(redis, ttl="2s").session() for _ in range(2))
    lease = holder.acquire("z")
    waiter = patient.start_acquire("a", "z")
    still_waiting(waiter, seconds=2.3)

    holder.unlock(lease)

    assert patient.holds(waiter.result())
    holder.busy("a")


def test_a_name_lost_while_the_next_is_awaited_is_not_granted(world, redis, sidecar):
    holder, patient = sidecar.session(), world.sidecar(redis).session()
    lease = holder.acquire("z")
    waiter = patient.start_acquire("a", "z")
    wait_until(lambda: holder.inspect("z").waiting)
    taking = holder.start_acquire("a")
    wait_until(lambda: holder.inspect("a").waiting)

    holder.revoke("a")
    taken = taking.result(timeout=5)
    holder.unlock(lease)

    still_waiting(waiter)
    holder.unlock(taken)
    assert waiter.result().token > taken.token


def test_several_shared_names_overlap(fleet):
    first, second = fleet.sessions(2)

    first.acquire("a", "b", mode=pb.MODE_SHARED, wait=0)
    second.acquire("b", "c", mode=pb.MODE_SHARED, wait=0)

    first.busy("c", "d")
