"""Each row of the runbook in docs/operating.md, with its own commands, on a fleet that is stuck.

The sidecars, the holders and Redis are real. A script stands in for kubectl.
"""

import re
import time

import pytest

from integration.command.helpers import LOST, Pod, path_with_sidelock
from integration.command.test_reports import rows
from support.api import Code, pb
from support.client import refused
from support.paths import ROOT
from support.waiting import wait_until

PAGE = (ROOT / "docs/operating.md").read_text()
KUBECTL = """#!/bin/sh
verb=$1 pod=$2
shift 2
[ "$verb" = logs ] && exec cat "$pod.log"
while [ "$1" != -- ]; do shift; done
shift
SIDELOCK_SOCKET=$PWD/$pod.sock exec sh -c '"$@"' sh "$@"
"""


def table_under(heading):
    """The commands of each row, by its first cell."""
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("| ")][1:]
    return {
        line.split(" | ")[0][2:]: re.findall(
            r"`((?:sidelock|kubectl) [^`]+)`", line.replace(r"\|", "|")
        )
        for line in lines
    }


ROWS = table_under("Where to begin") | table_under("A lock is stuck")
TRIED = set()


def tries(*beginnings):
    """Gives a test the `commands` of the rows that begin so."""
    titles = [title for start in beginnings for title in ROWS if title.startswith(start)]
    assert len(titles) == len(beginnings), titles
    TRIED.update(titles)
    commands = [command for title in titles for command in ROWS[title]]
    return pytest.mark.parametrize("commands", [commands], ids=["page"])


class OnCall:
    """Works in one pod, and fills in the page's capitals from what `inspect` last showed."""

    def __init__(self, pod):
        self._pod = pod
        self._known = {"NAME": "report", "POD": pod.sidecar.identity}
        kubectl = pod.world.folder / "kubectl"
        kubectl.write_text(KUBECTL)
        kubectl.chmod(0o755)
        pod.env["PATH"] = path_with_sidelock(pod.world.folder)

    def run(self, command, status=0, **known):
        known = self._known | known
        done = self._pod.shell(
            re.sub(r"\b[A-Z]+\b", lambda word: known.get(word[0], word[0]), command)
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def inspect(self):
        (command,) = next(each for title, each in ROWS.items() if title.startswith("Who has"))
        return self.run(command)

    def sees(self, state, process=None):
        """Only the id of the test's own `process` ever stands for PID."""
        label_end = f"[{process.pid}]" if process else ""

        def look():
            output = self.inspect()
            row = {} if output == "report is free\n" else rows(output.partition("\n\n")[0])[0]
            return row.get("STATE") == state and row["CLIENT"].endswith(label_end) and row

        row = wait_until(look, f"inspect to show {state}")
        self._known |= {"HOLDER": row["HOLDER"], "TOKEN": row["TOKEN"]}
        self._known |= {"PID": str(process.pid)} if process else {}
        return row


@pytest.fixture
def on_call(pod):
    return OnCall(pod)


def start_waiter(pod):
    waiter = pod.start("run", "report", "--", "true")
    pod.sidecar.wait_for_waiters(1)
    return waiter


def test_the_page_has_no_row_without_a_test():
    assert ROWS.keys() == TRIED


@tries("Which locks", "Who has", "What happened")
def test_from_a_slow_pod_to_the_holder_and_to_the_log(on_call, pod, other, commands):
    top, inspect, log = commands
    holder = other.hold("report")
    waiter = start_waiter(pod)

    assert (
        rows(on_call.run(top).split("\n\n")[1])[0].items()
        >= {"NAME": "report", "WAITING": "1"}.items()
    )
    on_call.sees("held", holder)
    wait_until(lambda: rows(on_call.run(inspect))[0]["WAITING"] == "pod-1")
    waiter.wait_for_log("waiting")  # Its first call was only a try, and the long wait begins now.
    time.sleep(1.1)
    pod.call("revoke", "report")
    assert (holder.wait(), waiter.wait()) == (LOST, 0)

    assert re.search(rf"how=revoked .*\[{holder.pid}\]", on_call.run(log, POD="pod-2"))
    assert re.search(r"how=released .* waited_ms=\d{4,}\.", on_call.run(log))
    assert "revoked" in pod.sidecar.log


@tries("a [deadlock]")
def test_two_owners_that_wait_for_each_other(on_call, pod, other, commands):
    victim, survivor = other.sidecar.session(client="shop[7]"), pod.sidecar.session()
    lease = victim.acquire("report", owner="a")
    survivor.acquire("stock", owner="b")
    doomed = victim.start_acquire("stock", owner="a")
    waiter = survivor.start_acquire("report", owner="b")

    shown = wait_until(lambda: on_call.inspect().partition("\n\ndeadlock")[2], "a deadlock", 30)
    assert re.search(r"\nreport +stock +pod-2 +shop\[7\]", shown)
    (revoke,) = commands
    on_call.run(revoke)

    with refused(Code.CANCELLED):
        doomed.result()
    victim.release(lease)
    assert waiter.result().token > lease.token


@pytest.mark.parametrize("remedy", [0, 1], ids=["kill", "revoke"])
@tries("`held`, with the same token")
def test_a_holder_that_hangs(on_call, pod, other, commands, remedy):
    holder = other.hold("report")
    waiter = start_waiter(pod)
    first, second = on_call.sees("held", holder), on_call.sees("held", holder)
    assert (first["HOLDER"], first["TOKEN"]) == ("pod-2", second["TOKEN"])

    on_call.run(commands[remedy])

    assert waiter.wait() == 0 and holder.wait() != 0


@tries("`held`, with a new token")
def test_a_lock_in_too_much_demand(on_call, pod, other, commands):
    callers = [each.sidecar.session() for each in (pod, other, pod, other)]
    waits = {each: each.start_acquire("report") for each in callers}
    tokens = set()
    for _ in callers:
        (holder,) = wait_until(lambda: [each for each, wait in waits.items() if wait.done])
        tokens.add(on_call.sees("held")["TOKEN"])
        holder.unlock(waits.pop(holder).result())
    assert len(tokens) > 1

    (top,) = commands
    waited, held = (rows(table)[0] for table in on_call.run(top).split("\n\n")[1:])
    assert (waited["NAME"], waited["WAITS"], held["LEASES"]) == ("report", "2", "2")


@tries("`held`, with under half")
def test_a_holder_whose_sidecar_is_frozen(world, redis, on_call, pod, commands):
    frozen = world.sidecar(redis, ttl="3s")
    frozen.session().acquire("report")
    (pods,) = commands
    wait_until(lambda: "pod-2" in on_call.run(pods))
    frozen.pause()
    assert re.search(r"pod-2 .* [\d.]+m?s ago", on_call.run(pods))
    waiter = pod.start("run", "report", "--", "true")

    def time_left():
        holders = pod.json("inspect", "report")["holders"]
        return (
            holders[0]["remaining_ttl_ms"] if holders and holders[0]["identity"] == "pod-2" else 0
        )

    wait_until(lambda: time_left() < 1500)
    assert waiter.wait() == 0


@tries("`revoked`")
def test_a_holder_that_does_not_stop(on_call, pod, other, commands):
    holder = other.start("run", "report", "-c", "trap '' TERM; echo started; sleep 100")
    holder.wait_for_log("started")
    waiter = start_waiter(pod)
    on_call.sees("held", holder)
    pod.call("revoke", "report")
    on_call.sees("revoked", holder)
    assert waiter.running

    (kill,) = commands
    on_call.run(kill)

    assert waiter.wait() == 0


@tries("`gone`")
def test_a_lock_that_stays_closed(on_call, pod, other, commands):
    assert other.call("run", "--min-hold", "1h", "report", "--", "true").returncode == 0
    waiter = start_waiter(pod)
    on_call.sees("gone")

    (revoke,) = commands
    on_call.run(revoke)

    assert waiter.wait() == 0


@tries("`done`")
def test_a_job_that_is_skipped(on_call, pod, other, commands):
    job = ("run", "--once", "1h", "report", "--", "echo", "ran")
    assert [each.call(*job).stdout for each in (other, pod)] == ["ran\n", ""]
    on_call.sees("done")

    (revoke,) = commands
    on_call.run(revoke)

    assert pod.call(*job).stdout == "ran\n"


@tries("`foreign`")
def test_a_lock_that_redisson_holds(world, redis, commands):
    """The key is written as Redisson writes it. tests/interop has the real one."""
    client_id = "0e3a6f52-7d1c-4b8e-9a55-3c2f1d6b7e90"
    redis.client.hset("report", f"{client_id}:1", 1)
    redis.client.pexpire("report", 60000)
    on_call = OnCall(Pod(world, world.sidecar(redis, redisson=True)))
    assert on_call.sees("foreign")["HOLDER"].startswith(client_id)
    assert commands == []


@tries("a free lock, while")
def test_a_roll_call_that_waits_for_a_frozen_pod(world, redis, commands):
    asked, frozen = (world.sidecar(redis, ttl="6s", settle="6s", wait="socket") for _ in range(2))
    for sidecar in (asked, frozen):
        sidecar.wait_for_state(pb.REDIS_STATE_READY)
        sidecar.session().acquire(sidecar.identity)
    on_call = OnCall(Pod(world, asked))
    frozen.pause()
    redis.restart()
    waiter = asked.session().start_acquire("report")

    status, pods = commands
    wait_until(lambda: re.search(r"Redis +settling", on_call.run(status)))
    wait_until(lambda: re.search(r"pod-2 +awaited", on_call.run(pods)))
    assert on_call.inspect() == "report is free\n"
    assert waiter.result().token > 0


@tries("a free lock or an error", "Why is nothing")
def test_a_redis_that_is_full(on_call, pod, redis, commands):
    redis.client.config_set("maxmemory", 1)
    waiter = start_waiter(pod)

    status, *doctors = commands
    wait_until(lambda: re.search(r"Redis +unavailable", on_call.run(status)))
    assert on_call.inspect() == "report is free\n"
    for doctor in doctors:
        assert "maxmemory" in on_call.run(doctor, status=1)

    redis.client.config_set("maxmemory", 0)
    assert waiter.wait() == 0
