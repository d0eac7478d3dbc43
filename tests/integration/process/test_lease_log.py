"""The log's line for a wait or a lease that has ended."""

import collections
import contextlib
import json
import os
import pty
import random
import re
import time

import pytest

from integration.limits.floods import hold_all, lock_and_release, padded
from support.api import Code, pb
from support.client import refused
from support.waiting import wait_until

LINES_PER_PERIOD = 20


def endings(sidecar):
    whole_lines = sidecar.log.split("\n")[:-1]
    return [line for line in map(json.loads, whole_lines) if "how" in line]


def ending_of(sidecar, name):
    (line,) = wait_until(lambda: [line for line in endings(sidecar) if name in line["names"]])
    return line


@pytest.fixture
def sidecar(world, redis):
    return world.sidecar(redis, log_format="json")


def test_a_line_says_who_had_it_and_for_how_long(world, redis):
    sidecar = world.sidecar(redis, log_leases=True)
    rival = world.sidecar(redis).session()
    blocking = rival.acquire("stock")
    session = sidecar.session(client='web "1"')
    began = time.monotonic()
    waiter = session.start_acquire("stock", "cart\n", owner="thread 7")
    sidecar.wait_for_waiters(1)
    time.sleep(0.05)
    rival.unlock(blocking)
    lease = waiter.result()
    time.sleep(0.1)
    session.unlock(lease)
    most = (time.monotonic() - began) * 1000

    start = r'info: lease ended how=released names="cart\\x0a","stock" client="web \"1\"" '
    rest = rf'owner="thread 7" token={lease.token} waited_ms=(\d+\.\d+) held_ms=(\d+\.\d+)\n'
    waited, held = map(float, sidecar.wait_for_log(re.escape(start) + rest).groups())
    assert waited >= 50 and held >= 100 and waited + held <= most


def test_by_default_it_tells_of_long_waits_and_not_of_short_ones(sidecar):
    holder, other = sidecar.session(), sidecar.session(client="other")
    lease = holder.acquire("stock")
    waiter = other.start_acquire("stock")
    other.busy("stock", wait=1.05)
    holder.unlock(lease)
    other.unlock(waiter.result())

    lines = [line for line in endings(sidecar) if line["client"] == "other"]
    assert [(line["message"], line["how"]) for line in lines] == [
        ("wait ended", "busy"),
        ("lease ended", "released"),
    ]
    assert all(line["waited_ms"] >= 1000 for line in lines)


def test_by_default_it_tells_of_each_kind_of_loss(world, redis):
    proxy = world.proxy(redis)
    sidecar = world.sidecar(proxy, log_format="json", ttl="2s")
    session = sidecar.session()
    leases = {name: session.acquire(name) for name in ("revoked", "gone", "unseen", "unconfirmed")}
    leases["max_hold"] = session.acquire("max_hold", max_hold=0.5)
    session.revoke("revoked")
    redis.client.delete("sidelock:gone", "sidelock:unseen")
    assert session.release(leases["unseen"]).result == pb.RELEASE_RESULT_LOST
    for name in ("revoked", "gone", "max_hold"):
        session.wait_for_loss(leases[name])
    proxy.refuse()
    session.wait_for_loss(leases["unconfirmed"])
    for lease in leases.values():
        session.release(lease)

    for name, lease in leases.items():
        line = ending_of(sidecar, name)
        assert line["how"] == ("gone" if name == "unseen" else name)
        assert (line["level"], line["token"]) == ("warning", lease.token)


def test_a_lease_that_met_a_restart(world, redis):
    sidecar = world.sidecar(redis, log_format="json", log_leases=True)
    old = sidecar.session()
    kept, lost = old.acquire("kept"), old.acquire("lost")
    time.sleep(0.1)
    sidecar.restart()
    redis.client.delete("sidelock:lost")
    new = sidecar.session()
    new.unlock(new.start_resume(old, kept, "kept").result())
    with refused(Code.ABORTED):
        new.start_resume(old, lost, "lost").result()

    line = ending_of(sidecar, "kept")
    assert line["held_ms"] >= 100 and "waited_ms" not in line
    assert ending_of(sidecar, "lost")["how"] == "not_resumed"


def test_a_flood_of_losses_is_cut_short_and_counted(sidecar):
    session = sidecar.session()
    hold_all(session, lambda at: ["crowd"], 300, mode=pb.MODE_SHARED)
    session.revoke("crowd")
    sidecar.wait_for_log("too many to log")
    sidecar.stop()

    left_out = sum(map(int, re.findall(r"(\d+) more leases were lost", sidecar.log)))
    assert (len(endings(sidecar)), left_out) == (LINES_PER_PERIOD, 300 - LINES_PER_PERIOD)


@pytest.mark.parametrize("seed", range(2))
def test_with_the_flag_each_lease_has_exactly_one_line(world, redis, seed):
    chance = random.Random(seed)
    sidecar = world.sidecar(redis, log_format="json", log_leases=True, ttl="5m")
    expected = {}
    for number in range(10):
        session = sidecar.session()
        # The last session is there when the sidecar is told to stop at once.
        unreleased = "hung_up" if number < 9 else "dropped"
        for at in range(20):
            names = [f"{number}:{at}:{part}" for part in range(chance.randint(1, 3))]
            mode = chance.choice([pb.MODE_EXCLUSIVE, pb.MODE_SHARED])
            lease = session.acquire(*names, mode=mode)
            how = chance.choice(["released", "revoked", unreleased])
            if how == "revoked":
                session.revoke(names[-1])
                session.wait_for_loss(lease)
            if how == "released" or (how == "revoked" and chance.random() < 0.5):
                session.release(lease)
            expected[(*names, lease.token, how)] = 1
        if unreleased == "hung_up":
            session.close()
    wait_until(lambda: sidecar.status().sessions == 1)
    sidecar.popen.terminate()
    sidecar.wait_for_log("asked to stop")
    sidecar.popen.terminate()
    assert sidecar.wait() == 0

    lines = [(*line["names"], line["token"], line["how"]) for line in endings(sidecar)]
    assert collections.Counter(lines) == expected


@pytest.mark.parametrize("stream", ["pipe", "terminal"])
def test_a_stalled_reader_costs_lines_and_no_lease(world, redis, stream):
    ends = os.pipe() if stream == "pipe" else pty.openpty()
    for end in ends:
        world.callback(os.close, end)
    path = f"/proc/{os.getpid()}/fd/{ends[1]}"
    wrapper = ["sh", "-c", f'exec "$@" 2>{path}', "sh"]
    sidecar = world.sidecar(redis, log_leases=True, wrapper=wrapper, ttl="3s")
    holder = sidecar.session()
    lease = holder.acquire("bystander")

    count = 2500  # More than the sidecar keeps for its reader.
    lock_and_release(sidecar.session(), [padded(at, 1000) for at in range(count)])
    heard = len(holder.events.messages)
    wait_until(lambda: len(holder.events.messages) > heard, "a heartbeat")
    assert holder.losses == []

    os.set_blocking(ends[0], False)
    log = bytearray()

    def read_until(text):
        with contextlib.suppress(BlockingIOError):
            while True:
                log.extend(os.read(ends[0], 1 << 20))
        return text in log

    wait_until(lambda: read_until(b"%d" % 500 + b'" client'), "the queue to move")
    holder.unlock(lease)
    sidecar.hang_up_clients()
    sidecar.popen.terminate()
    wait_until(lambda: read_until(b"stopping"), "the last line")
    dropped = sum(map(int, re.findall(rb"dropped (\d+) log lines", log)))
    assert dropped > 0
    assert log.count(b"lease ended") + dropped == count + 1
    assert sidecar.wait() == 0
