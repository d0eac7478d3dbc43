"""Renewals that meet a Redis which has forgotten something. A fleet reaches these only by luck."""

import pytest

from integration.locks.lock_script import START, STATE, TTL, WORD, Side, scripts

HOLDER, WRITER = (f"{instance:016x}:1" for instance in (1, 2))


def write_back(token, hold_count=1, is_borrowed=False):
    return f"{WORD['RENEW']} x {TTL} 0 {token} {hold_count} {int(is_borrowed)} 0"


@pytest.mark.parametrize(
    ("flag", "ahead", "is_borrowed", "winner"),
    [
        ("WRITE_BACKS", 1, False, WRITER),
        ("WRITE_BACKS", 0, False, HOLDER),
        ("WRITE_BACKS", -1, False, HOLDER),
        ("WRITE_BACKS", 1, True, HOLDER),
        ("REDLOCK", 1, False, HOLDER),
    ],
    ids=["higher token", "same token", "lower token", "another name's token", "not settling"],
)
def test_a_write_back_displaces_only_an_earlier_holder(world, flag, ahead, is_borrowed, winner):
    server = world.redis(steppable=True)
    side = Side(server, scripts()[0], WORD[f"FLAG_{flag}"])
    [token] = side.call(START, [("a", HOLDER, WORD["PLAIN_ACQUIRE"])])

    [reply] = side.call(START, [("a", WRITER, write_back(token + ahead, is_borrowed=is_borrowed))])

    assert reply == (0 if winner == WRITER else ["gone"])
    assert {HOLDER, WRITER} & set(server.client.hkeys("a")) == {winner}


@pytest.mark.parametrize("hold_count", [0, 1])
def test_a_borrowed_token_is_written_back_only_for_a_lease(world, hold_count):
    server = world.redis(steppable=True)
    side = Side(server, scripts()[0], WORD["FLAG_WRITE_BACKS"])

    side.call(START, [("a", WRITER, write_back(START * 1000, hold_count, is_borrowed=True))])

    assert server.client.hexists("a", WRITER) == bool(hold_count)


@pytest.mark.parametrize("variant", [0, 1], ids=["short cuts", "modules"])
def test_a_renewal_that_could_not_read_of_a_step_back_is_not_cut_short(world, variant):
    server = world.redis(steppable=True)
    side = Side(server, scripts()[variant], "")
    side.call(START, [("a", HOLDER, WORD["PLAIN_ACQUIRE"])])
    step, stepped = 60_000, START + 1
    first_token = stepped * 1000
    clock = f"0 {step} {stepped} {first_token} 0 0 0 {stepped + TTL} {TTL}"
    later = stepped + TTL // 2

    # A call that follows a moving slot has no epoch, and on a Cluster it reads no record.
    side.call(later, [("a", HOLDER, "TOKEN")], epoch="")
    server.client.hset(STATE, "clock", clock)
    side.call(later, [("a", "", f"{WORD['INSPECT']} 0 1 100")])

    assert server.client.hget("a", "shortened") == str(stepped)
    assert server.client.pttl("a") == TTL
