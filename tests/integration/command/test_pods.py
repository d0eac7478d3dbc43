"""pods: the roster, as a table and as JSON."""

import re

from integration.command.helpers import UNAVAILABLE, Pod
from integration.command.test_reports import rows
from support.api import Code, pb
from support.paths import program
from support.scripted_sidecar import ScriptedSidecar
from support.waiting import wait_until


def table_of(done):
    assert (done.returncode, done.stderr) == (0, "")
    return rows(done.stdout.partition("\n\n")[0])


def states(pod):
    return {each["identity"]: each["state"] for each in pod.json("pods")["pods"]}


def test_it_shows_each_sidecar_with_its_version_and_settings(world, redis, pod):
    flags = {"ttl": "5s", "allow_eviction": True, "trust_provider": True}
    world.sidecar(redis, identity="another %s é", **flags)
    version = pod.sidecar.status().version
    wait_until(lambda: set(states(pod).values()) == {"member"})

    other, own = table_of(pod.call("pods"))
    assert re.fullmatch(r"[\d.]+m?s ago", other.pop("HEARD"))
    assert other == {
        "POD": "another %s é",
        "STATE": "member",
        "VERSION": version,
        "TTL": "5s",
        "SETTLE": "0s",
        "FLAGS": "--allow-eviction --trust-provider",
    }
    assert (own["POD"], own["TTL"], own["FLAGS"]) == ("pod-1 (this one)", "30s", "-")

    report = pod.json("pods")
    other, own = report["pods"]
    assert report["pod_count"] == 2
    assert 0 <= other.pop("heard_ago_ms") < 30000
    assert other == {
        "identity": "another %s é",
        "state": "member",
        "version": version,
        "ttl_ms": 5000,
        "settle_ms": 0,
        "allow_eviction": True,
        "trust_provider": True,
        "redisson": False,
        "is_self": False,
        "is_old_version": False,
    }
    assert own["is_self"]


def test_it_names_the_pod_that_a_roll_call_waits_for(world, redis):
    asked, frozen = (world.sidecar(redis, ttl="6s", settle="6s", wait="socket") for _ in range(2))
    for sidecar in (asked, frozen):
        sidecar.wait_for_state(pb.REDIS_STATE_READY)
        sidecar.session().acquire(sidecar.identity)
    pod = Pod(world, asked)
    frozen.pause()
    redis.restart()

    def shown():
        done = pod.call("pods")
        return "A roll call waits for 1 of them." in done.stdout and table_of(done)

    first, second = wait_until(shown)
    assert list(first.values()) == ["pod-2", "awaited", "-", "-", "-", "-", "-"]
    assert second["POD"] == "pod-1 (this one)"
    frozen.resume()
    wait_until(lambda: states(pod) == {"pod-1": "member", "pod-2": "member"})


def test_version_0_1_is_listed_until_it_is_forgotten(world, redis):
    redis.client.hset("sidelock:__sidelock__", mapping={"since": 1, "checked": 1})  # as 0.1 does
    pod = Pod(world, world.sidecar(redis))
    assert sum(each["is_old_version"] for each in pod.json("pods")["pods"]) == 1
    for command in ("pods", "doctor"):
        assert "sidelock pods --forget-0.1" in pod.call(command).stdout

    done = pod.call("pods", "--forget-0.1")

    assert table_of(done) and "--forget-0.1" not in done.stdout
    assert "--forget-0.1" not in pod.call("doctor").stdout


def test_a_full_roster_with_the_longest_names_fits_one_answer(pod, redis):
    record = "sidelock:__sidelock__"
    (entry,) = (value for field, value in redis.client.hgetall(record).items() if field[0] == "@")
    start = entry.removesuffix(pod.sidecar.identity)
    others = {f"@{number:016x}": f"{start}{number:0255}" for number in range(10, 10010)}
    redis.client.hset(record, mapping=others)

    report = pod.json("pods")

    assert (report["pod_count"], len(report["pods"])) == (10001, 10000)
    assert pod.call("pods").stdout.endswith("(1 more)\n")


def test_a_name_from_redis_cannot_steer_the_terminal(pod, redis):
    record = "sidelock:__sidelock__"
    (entry,) = (value for field, value in redis.client.hgetall(record).items() if field[0] == "@")
    hostile = entry.replace(pod.sidecar.identity, "a\x1b[2J\u202e").replace("30000", "29000")
    redis.client.hset(record, f"@{10:016x}", hostile)
    for command in ("pods", "doctor"):
        assert r"a\x1b[2J\xe2\x80\xae" in pod.call(command).stdout
    assert pod.json("pods")["pods"][0]["identity"] == "a\x1b[2J\u202e"


def test_without_redis_it_gives_the_cause(pod, redis):
    redis.kill()
    wait_until(lambda: redis.address in pod.call("pods").stderr)
    done = pod.call("pods", "--json")
    assert (done.returncode, done.stdout) == (UNAVAILABLE, "")


def test_a_sidecar_without_the_call_is_named_as_too_old(world):
    old = ScriptedSidecar(world)
    command = world.spawn(program("sidelock"), "pods", "--socket", old.socket)
    old.accept()
    old.refuse(old.expect("Pods"), Code.UNIMPLEMENTED, "unknown method")
    assert command.wait() == UNAVAILABLE
    assert "sidecar is of version 0.1" in command.log
