"""sidelock top."""

import re
import time

from integration.command.helpers import USAGE
from integration.limits.floods import lock_and_release


def figures(entries):
    return {each["name"]: (each["count"], each["failed"], each["ongoing"]) for each in entries}


def test_it_counts_what_has_ended_and_what_is_stuck(pod):
    assert "Nobody has asked" in pod.call("top").stdout
    holder, other = pod.sidecar.session(), pod.sidecar.session()
    holder.acquire("stuck")
    other.start_acquire("stuck")
    for _ in range(3):
        holder.unlock(holder.acquire("brisk", "\x1b[2J"))
    lost = holder.acquire("lost")
    holder.revoke("lost")
    holder.wait_for_loss(lost)
    other.busy("stuck", wait=0.2)

    top = pod.json("top")

    rest = {"brisk": (3, 0, 0), "\x1b[2J": (3, 0, 0)}
    assert figures(top["waited"]) == rest | {"stuck": (3, 1, 1), "lost": (1, 0, 0)}
    assert figures(top["held"]) == rest | {"stuck": (1, 0, 1), "lost": (1, 1, 0)}
    waited, held = top["waited"][0], top["held"][0]
    assert waited["name"] == held["name"] == "stuck"
    assert 200 <= waited["longest_ms"] <= waited["total_ms"] - 199
    assert 200 <= held["total_ms"] <= top["period_ms"]
    assert {each["doubt_ms"] for each in top["waited"] + top["held"]} == {0}

    table = pod.call("top").stdout
    assert re.search(r"NAME +WAITED +LONGEST +WAITS +FAILED +WAITING\nstuck .* 3 +1 +1\n", table)
    assert re.search(r"NAME +HELD +LONGEST +LEASES +LOST +HOLDING\nstuck .* 1 +0 +1\n", table)
    assert r"\x1b[2J" in table and "+" not in table


def test_a_long_lease_stands_out_among_more_names_than_it_remembers(pod):
    session = pod.sidecar.session()
    lease = session.acquire("report")
    began = time.monotonic()
    for start in range(0, 1000, 20):
        lock_and_release(session, [f"order:{at}" for at in range(start, start + 20)])
    least = (time.monotonic() - began) * 1000
    session.unlock(lease)
    for start in range(1000, 2000, 10):
        lock_and_release(session, [f"order:{at}" for at in range(start, start + 10)])

    held = pod.json("top", "--limit", "100")["held"]

    assert len(held) == 100
    assert held[0]["name"] == "report" and held[0]["total_ms"] >= least - 1
    assert any(each["doubt_ms"] > 0 for each in held)
    assert len(pod.json("top")["held"]) == 10
    assert len(session.call("Top", limit=5000).held) == 100
    assert "A + means at least" in pod.call("top", "--limit", "100").stdout


def test_it_needs_no_redis(pod, redis):
    pod.sidecar.session().acquire("stock")
    redis.kill()
    assert figures(pod.json("top")["held"]) == {"stock": (1, 0, 1)}


def test_a_limit_out_of_range_is_refused(pod):
    done = pod.call("top", "--limit", "101")
    assert done.returncode == USAGE and "from 1 to 100" in done.stderr
