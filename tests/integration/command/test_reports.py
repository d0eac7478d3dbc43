"""status, inspect, list, watch, revoke, health and doctor."""

import json
import random
import re
import signal
import unicodedata

import pytest

from integration.command.helpers import LOST, UNAVAILABLE, USAGE, Pod
from support.providers import PROVIDERS
from support.waiting import wait_until

HOSTILE = "a\x1b[2J\n\u202e\x9b%s"
HOSTILE_SHOWN = r"a\x1b[2J\x0a\xe2\x80\xae\xc2\x9b%s"


def rows(table):
    """A table's rows by its headings. No cell may hold two spaces in a row."""
    headings, *lines = (re.split(r" {2,}", line) for line in table.splitlines())
    return [dict(zip(headings, line, strict=True)) for line in lines]


def status_table(pod):
    return pod.call("status").stdout.partition("\n\n")[2]


def width(text):
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(bool(unicodedata.combining(each)) for each in text)


def test_status_shows_leases_and_waiters(pod, redis):
    session = pod.sidecar.session(client="shop")
    lease = session.acquire("stock", owner="till")
    pod.hold("--permits", "3", "b", "a")
    session.start_acquire("stock")
    pod.sidecar.wait_for_waiters(1)

    summary = pod.call("status").stdout
    assert f"Sidecar  {pod.sidecar.identity}, " in summary
    assert f"Redis    ready (single, {redis.url})" in summary
    assert "2 held and 1 waiting, in 2 sessions" in summary
    run, held, waiting = rows(status_table(pod))
    assert (run["NAME"], run["MODE"]) == ("a, b", "permits:3")
    assert re.fullmatch(r"run:sh\[\d+\]", run["CLIENT"])
    expected = {"STATE": "held", "OWNER": "till", "CLIENT": "shop", "HOLDS": "1", "WAITERS": "1"}
    assert held.items() >= (expected | {"TOKEN": str(lease.token)}).items()
    assert waiting.items() >= {"STATE": "waiting", "TOKEN": "-", "VALID": "-"}.items()

    status = pod.json("status")
    assert (status["ttl_ms"], status["held"], status["redis"]["state"]) == (30000, 2, "ready")
    assert [each["names"] for each in status["leases"]] == [["a", "b"], ["stock"], ["stock"]]
    assert status["leases"][1]["token"] == lease.token
    assert 0 < status["leases"][1]["valid_for_ms"] <= 30000


def test_columns_line_up_whatever_the_names(pod):
    chance = random.Random(1)
    pieces = ["x", "é", "e\u0301", "在", "🔒", "ｗ", "\t", "\x1b"]
    session = pod.sidecar.session()
    for number in range(40):
        session.acquire(f"{number}{''.join(chance.choices(pieces, k=chance.randint(0, 12)))}")
    for table in (status_table(pod), pod.call("list").stdout):
        starts = [
            tuple(width(line[: gap.end()]) for gap in re.finditer(" {2,}", line))
            for line in table.splitlines()
        ]
        assert len(starts) == 41
        assert len(set(starts)) == 1


def test_other_people_s_text_cannot_steer_the_terminal(pod):
    pod.sidecar.session(client=HOSTILE).acquire(HOSTILE, owner=HOSTILE)
    assert pod.json("inspect", HOSTILE)["name"] == HOSTILE
    assert pod.call("list", "--json").stdout.isascii()
    for words in [
        ["status"],
        ["list"],
        ["inspect", HOSTILE],
        ["run", "-n", HOSTILE, "--", "true"],
        ["revoke", HOSTILE],
    ]:
        done = pod.call(*words)
        assert HOSTILE_SHOWN in done.stdout + done.stderr
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()


def test_a_value_and_a_client_are_shown_everywhere_as_text(pod, other):
    watch = other.start("watch", "leader")
    watch.wait_for_log("free")
    run = pod.hold("--value", HOSTILE, "leader")

    watch.wait_for_log(re.escape(f", value {HOSTILE_SHOWN})"))
    (holder,) = other.json("inspect", "leader")["holders"]
    assert (holder["client"], holder["value"]) == (f"run:sh[{run.pid}]", HOSTILE)
    assert other.json("list")["locks"][0]["holders"][0]["value"] == HOSTILE
    assert pod.json("status")["leases"][0]["value"] == HOSTILE
    tables = [other.call("inspect", "leader").stdout, other.call("list").stdout, status_table(pod)]
    for (row,) in map(rows, tables):
        assert (row["CLIENT"], row["VALUE"]) == (holder["client"], HOSTILE_SHOWN)


@pytest.mark.parametrize(
    ("words", "label"),
    [
        (["--", "./ask"], "ask"),
        (["--", "nice", "sh", "-e", "./ask", "secret"], "nice ask"),
        (["--", "env", "PASSWORD=secret", "sidelock", "status", "--json"], "env"),
        (["-c", " exec ./ask secret"], "ask"),
        (["-c", "PASSWORD=secret ./ask"], "sh"),
    ],
)
def test_the_label_of_a_run_names_files_and_no_other_argument(world, pod, words, label):
    (world.folder / "ask").write_text("#!/bin/sh\nexec sidelock status --json\n")
    (world.folder / "ask").chmod(0o755)
    (lease,) = json.loads(pod.call("run", "job", *words).stdout)["leases"]
    assert re.fullmatch(rf"run:{label}\[\d+\]", lease["client"])


def test_a_foreign_holder_may_have_any_bytes_in_its_name(world, redis):
    pod = Pod(world, world.sidecar(redis, redisson=True))
    redis.client.hset("job", b"caf\xe9:1", 2)
    redis.client.pexpire("job", 60000)
    lock = pod.json("inspect", "job")
    assert lock["foreign"]
    assert lock["holders"][0].items() >= {"token": 0, "hold_count": 2, "age_ms": None}.items()
    assert rows(pod.call("inspect", "job").stdout)[0]["STATE"] == "foreign"


def test_status_and_list_cover_every_page(pod):
    session = pod.sidecar.session()
    names = [f"job:{number:04}" for number in range(1100)]
    for acquiring in [session.start_acquire(name) for name in names]:
        acquiring.result()
    assert [lease["names"][0] for lease in pod.json("status")["leases"]] == names
    assert [lock["name"] for lock in pod.json("list")["locks"]] == names


def test_inspect_shows_the_holder_and_the_waiting_pods(pod, other):
    assert other.call("inspect", "job").stdout == "job is free\n"
    assert other.json("inspect", "job").items() >= {"mode": "free", "holders": []}.items()
    lease = pod.sidecar.session().acquire("job")
    other.sidecar.session().start_acquire("job")
    wait_until(lambda: pod.sidecar.inspect("job").waiting)
    (row,) = rows(other.call("inspect", "job").stdout)
    assert (row["HOLDER"], row["TOKEN"]) == (pod.sidecar.identity, str(lease.token))
    assert (row["MODE"], row["WAITING"]) == ("exclusive", other.sidecar.identity)


def test_list_takes_a_literal_prefix_and_counts_unlisted_holders(pod, other):
    session = pod.sidecar.session()
    for name in ("a*1", "ab"):
        session.acquire(name)
    for _ in range(12):
        session.acquire("readers", mode="MODE_SHARED")
    assert [row["NAME"] for row in rows(other.call("list", "a*").stdout)] == ["a*1"]
    holders = [row["HOLDER"] for row in rows(other.call("list", "r").stdout)]
    assert holders == [pod.sidecar.identity] * 10 + ["(2 more)"]
    assert "not a pattern" in other.call("list", "read*").stderr
    assert other.json("list", "none") == {"locks": []}


def test_watch_follows_a_name_through_an_outage(pod, other):
    text, data = other.start("watch", "job"), other.start("watch", "--json", "job")

    def both_show(line, field):
        text.wait_for_log(rf"Z {line}.*\n\Z")
        data.wait_for_log(rf"{field}.*\n\Z")

    both_show("free", '"mode":"free"')
    holder = pod.hold("job")
    both_show(rf"exclusive: {pod.sidecar.identity} \(held, token \d+\)", '"mode":"exclusive"')
    other.sidecar.kill()
    both_show("unavailable: ", '"unavailable":')
    holder.signal(signal.SIGTERM)
    holder.wait()
    other.sidecar.start()
    both_show("free", '"mode":"free"')
    modes = [json.loads(line).get("mode") for line in data.log.splitlines()]
    assert modes == ["free", "exclusive", None, "free"]


def test_watch_says_when_redis_is_away(world, redis):
    watcher = Pod(world, world.sidecar(redis, ttl="2s")).start("watch", "job")
    watcher.wait_for_log("Z free")
    redis.kill()
    watcher.wait_for_log("Z unavailable: .*Redis")
    redis.start()
    watcher.wait_for_log(r"unavailable: .*\n.*Z free\n\Z")


def test_status_watch_goes_on_through_an_outage(pod):
    pod.sidecar.kill()
    watcher = pod.start("status", "--watch", "--json")
    watcher.wait_for_log('{"unavailable":')
    pod.sidecar.start()
    watcher.wait_for_log('"leases":')


def test_revoke_honours_the_token(pod, other):
    assert other.call("revoke", "job").returncode == 1
    holder = pod.hold("job")
    token = pod.sidecar.inspect("job").holders[0].token
    stale = other.call("revoke", "--if-token", token - 1, "--json", "job")
    assert (stale.returncode, json.loads(stale.stdout)) == (1, {"name": "job", "revoked": 0})
    assert not pod.sidecar.inspect("job").holders[0].revoked
    done = other.call("revoke", "--if-token", token, "job")
    assert (done.returncode, done.stdout) == (0, "revoked job from 1 holder\n")
    assert holder.wait() == LOST


def test_revoke_leaves_a_key_that_is_no_lock(pod, redis):
    redis.client.set("sidelock:job", "data")
    assert pod.call("revoke", "job").returncode == USAGE
    assert redis.client.get("sidelock:job") == "data"


def test_health_looks_at_redis_only_when_asked(pod, redis):
    assert pod.call("health", "--redis").returncode == 0
    redis.kill()
    wait_until(lambda: pod.call("health", "--redis").returncode == UNAVAILABLE)
    assert pod.call("health").returncode == 0


def test_health_does_not_wait_for_a_frozen_sidecar(pod):
    pod.sidecar.pause()
    assert pod.call("health").returncode == UNAVAILABLE


def test_a_wrong_password_is_named_and_not_shown(world):
    redis = world.redis("--requirepass", "right")
    pod = Pod(world, world.sidecar(f"redis://:hunter2@{redis.address}", wait="socket"))
    wait_until(lambda: "password" in pod.call("health", "--redis").stderr)
    for words in (["status"], ["doctor"], ["run", "-n", "job", "--", "true"]):
        done = pod.call(*words)
        assert "password" in done.stdout + done.stderr
        assert "hunter2" not in done.stdout + done.stderr


def test_doctor_gives_the_findings_and_their_remedies(pod):
    findings = pod.json("doctor")["findings"]
    done = pod.call("doctor")
    assert done.returncode == 0
    shown = [(row["RESULT"], row["SUBJECT"]) for row in rows(done.stdout.partition("\n\n")[0])]
    assert shown == [(each["severity"], each["subject"]) for each in findings]
    remedies = [each["remedy"] for each in findings if each["remedy"]]
    assert any("--settle" in remedy for remedy in remedies)  # which is 0 here
    assert all(done.stdout.count(f": {remedy}\n") == 1 for remedy in remedies)


def test_doctor_fails_on_a_redis_that_it_refuses(world, redis):
    mimic = world.mimic(redis, PROVIDERS["enterprise"])
    done = Pod(world, world.sidecar(mimic, settle=None, wait="socket")).call("doctor")
    assert done.returncode == 1
    assert "--trust-provider" in done.stdout
    assert done.stdout.endswith("Locks do not work on this set-up.\n")


def test_doctor_says_that_locks_work_only_once_redis_has_settled(world, redis):
    pod = Pod(world, world.sidecar(redis, settle=None, wait="socket"))
    done = pod.call("doctor")
    assert done.returncode == 0
    assert done.stdout.endswith("Grants are paused until Redis has settled.\n")
    pod = Pod(world, world.sidecar(world.redis(), ttl="3s", settle="3s"))
    wait_until(lambda: pod.call("doctor").stdout.endswith("Locks work, and every promise holds.\n"))
