"""`run` when nothing goes wrong: what the command gets, waiting, and the modes."""

import os
import random
import re
import signal
import subprocess

import pytest

from integration.command.helpers import BUSY, UNAVAILABLE, USAGE, Member, Pod
from support.waiting import now, stays_true, wait_until


def test_the_command_gets_its_input_arguments_and_lease(pod, redis):
    script = 'cat; printf "[%s]" "$@" "$SIDELOCK_NAME"; echo $SIDELOCK_FENCING_TOKEN >&2; exit 7'
    words = ["run", "job é", "--", "sh", "-c", script, "sh", "a b", "--", "-n", "$HOME"]
    first, second = pod.call(*words, input="in"), pod.call(*words)
    assert (first.returncode, first.stdout) == (7, "in[a b][--][-n][$HOME][job é]")
    assert 0 < int(first.stderr) < int(second.stderr)
    assert redis.lock_keys() == []


def test_the_command_inherits_what_it_would_without_run_and_one_descriptor(pod):
    probe = "sh -c 'ls /proc/$$/fd; exec grep -E \"^Sig(Blk|Ign)\" /proc/self/status'"
    setting = "exec 7</dev/null; exec env --ignore-signal=HUP,CHLD --block-signal=USR2"
    alone = pod.shell(f"{setting} {probe}")
    assert "\n7\n" in alone.stdout
    under_run = pod.shell(f"{setting} sidelock run job -- {probe}")
    assert sorted(under_run.stdout.splitlines()) == sorted([*alone.stdout.splitlines(), "32"])


def test_options_are_respelled_but_not_names_values_or_the_command(pod):
    probe = ["sh", "-c", 'echo "$SIDELOCK_NAME" "$0"', "--Its_Own"]
    done = pod.call("Run", "--MAX_HOLD", "1h", "--NAME=A_b", "--name", "--C_d", "--", *probe)
    assert (done.stdout, done.stderr) == ("A_b\n--C_d --Its_Own\n", "")
    assert pod.call("health\r").stdout == pod.call("health", "--redis\r").stdout == "ok\n"


def test_a_name_from_a_crlf_file_is_pointed_out(pod):
    done = pod.call("run", "job\r", "--", "true")
    assert done.returncode == 0
    assert r"'job\x0d' ends with a carriage return" in done.stderr


def test_exit_statuses_are_a_shell_s(pod, redis, world):
    (world.folder / "data").touch()
    (world.folder / "crlf").write_bytes(b"#!/bin/sh\r\n")
    (world.folder / "crlf").chmod(0o755)
    for command, status, message in [
        (["no-such-program"], 127, "cannot run 'no-such-program': No such file"),
        (["./data"], 126, "cannot run './data': Permission denied"),
        (["./crlf"], 127, "check its #! line"),
        (["crlf"], 127, "put ./ before it"),
        (["true\r"], 127, "LF line endings"),
        (["echo hello"], 127, "separate words"),
        (["sh", "-c", "kill -KILL $$"], 137, ""),
        (["sh", "-c", "exit 255"], 255, ""),
    ]:
        done = pod.call("run", "-n", "job", "--", *command)
        assert done.returncode == status
        assert message in done.stderr
        assert redis.lock_keys() == []


def test_closed_standard_descriptors_stay_closed_and_do_no_harm(pod):
    holder = pod.hold("taken")
    assert pod.shell("sidelock run -n taken -- true <&- >&- 2>&-").returncode == BUSY
    assert pod.shell("sidelock run job -- test ! -e /proc/self/fd/2 <&- >&- 2>&-").returncode == 0
    assert holder.running


def test_other_spellings(pod, world):
    pod.hold("--name=-taken")
    socket = str(pod.sidecar.socket)
    pod.env["SIDELOCK_SOCKET"] = world.folder / "absent.sock"
    for words in [
        ["--socket", socket, "run", "--nonblock", "--conflict-exit-code=9"],
        [f"--socket=unix://{socket}", "RUN", "--nb", "--exclusive", "-E", " 9\r"],
        ["run", "--socket", socket, "--timeout", ".01", "-xE9"],
        ["run", "--wait=10 MS\r", "--shared", "--socket", socket, "-E9"],
    ]:
        assert pod.call(*words, "--name", "-taken", "--", "true").returncode == 9
    assert pod.call("--socket", socket, "run", "job", "-c", "echo $((6 * 7))").stdout == "42\n"


def test_a_busy_lock_names_its_holder(pod, other):
    pod.hold("job")
    tried = other.call("run", "-n", "job", "--", "echo", "ran")
    assert (tried.returncode, tried.stdout) == (BUSY, "")
    assert pod.sidecar.identity in tried.stderr

    start = now()
    assert other.call("run", "-w", "300ms", "job", "--", "echo", "ran").returncode == BUSY
    assert now() - start >= 0.3

    quiet = other.call("run", "-nq", "-E", "0", "job", "--", "echo", "ran")
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")


def test_a_waiter_says_once_who_holds_the_lock(pod, other):
    holder = pod.hold("job")
    waiter = other.start("run", "job", "--", "echo", "ran")
    other.sidecar.wait_for_waiters(1)
    waiter.wait_for_log("waiting")
    holder.signal(signal.SIGTERM)
    assert waiter.wait() == 0
    assert re.fullmatch(rf"sidelock: waiting: .*{pod.sidecar.identity}.*\nran\n", waiter.log)


def test_a_waiter_outlasts_a_missing_sidecar(pod):
    pod.sidecar.kill()
    waiter = pod.start("run", "job", "--", "echo", "ran")
    waiter.wait_for_log(f"waiting: .*{pod.sidecar.socket}")
    pod.sidecar.start()
    assert waiter.wait() == 0
    assert len(waiter.log.splitlines()) == 2


def test_a_waiter_outlasts_redis_and_a_try_does_not(world):
    redis = world.redis(start=False)
    pod = Pod(world, world.sidecar(redis, wait="socket"))
    waiter = pod.start("run", "job", "--", "echo", "ran")
    tried = pod.call("run", "-nq", "-E", "0", "job", "--", "true")
    assert tried.returncode == UNAVAILABLE
    assert "Redis" in tried.stderr
    waiter.wait_for_log("waiting: .*Redis")
    redis.start()
    assert waiter.wait() == 0


def test_a_waiter_is_told_of_settling(world, redis):
    pod = Pod(world, world.sidecar(redis, settle="60s", wait="socket"))
    pod.start("run", "job", "--", "true").wait_for_log("waiting: .*settling.*first use")


def test_a_key_that_is_no_lock_is_refused_at_once(pod, redis):
    redis.client.set("sidelock:job", "data")
    done = pod.call("run", "job", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (USAGE, "")
    assert "not a lock" in done.stderr
    assert redis.client.get("sidelock:job") == "data"


@pytest.mark.skipif(os.geteuid() != 0, reason="changes the user")
def test_a_forbidden_socket_is_named(pod, world):
    pod.call("install", "bin")
    words = [world.folder / "bin/sidelock", "run", "-n", "job", "--", "true"]
    done = world.run(*words, env=pod.env, user=65534, group=65534, extra_groups=[])
    assert done.returncode == UNAVAILABLE
    assert "--socket-mode" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_a_signal_ends_a_wait(pod, number):
    pod.hold("job")
    waiter = pod.start("run", "job", "--", "echo", "ran")
    waiter.wait_for_log("waiting")
    pod.sidecar.wait_for_waiters(1)
    waiter.signal(number)
    assert waiter.wait() == (-number if number == signal.SIGKILL else 128 + number)
    pod.sidecar.wait_for_waiters(0)
    assert "ran" not in waiter.log


def test_nohup_protects_a_wait(pod):
    holder = pod.hold("job")
    waiter = pod.start("run", "job", "--", "true", wrapper=["nohup"])
    waiter.wait_for_log("waiting")
    waiter.signal(signal.SIGHUP)
    stays_true(lambda: waiter.running, 0.1)
    holder.signal(signal.SIGTERM)
    assert waiter.wait() == 0


def test_a_signal_for_the_program_spares_its_children(pod, world):
    script = "trap 'echo usr1' USR1; sleep 100 & echo child $!; wait; wait"
    run = pod.start("run", "job", "--", "sh", "-c", script)
    child = Member(world, int(run.wait_for_log(r"child (\d+)\n")[1]))
    run.signal(signal.SIGUSR1)
    run.wait_for_log("usr1")
    stays_true(lambda: child.can_run, 0.1)


def test_the_command_may_clean_up_under_the_lock(pod, other):
    script = "trap 'echo cleaning; read word; exit 3' TERM; echo started; sleep 100 & wait"
    run = pod.start("run", "job", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    run.wait_for_log("started")
    run.signal(signal.SIGTERM)
    run.wait_for_log("cleaning")
    other.sidecar.session().busy("job")
    run.popen.stdin.close()
    assert run.wait() == 3


@pytest.mark.parametrize("absent", ["Redis", "sidecar"])
def test_a_release_that_fails_is_reported_and_keeps_the_status(pod, redis, absent):
    run = pod.start("run", "job", "-c", "echo started; read word; exit 3", stdin=subprocess.PIPE)
    run.wait_for_log("started")
    (redis if absent == "Redis" else pod.sidecar).kill()
    run.popen.stdin.close()
    assert run.wait() == 3
    assert absent in run.log
    assert "TTL" in run.log


def test_shared_holders_overlap_and_keep_a_writer_out(pod, other):
    pod.hold("-s", "job")
    assert other.call("run", "-ns", "job", "--", "true").returncode == 0
    assert other.call("run", "-n", "job", "--", "true").returncode == BUSY


def test_permits(pod, other):
    pod.hold("--permits", "2", "job")
    other.hold("--permits", "3", "job")
    for limit in "23":
        assert other.call("run", "-n", "--permits", limit, "job", "--", "true").returncode == BUSY


def test_several_names_are_all_or_none(pod, other, redis):
    assert pod.call("run", "b", "a", "--", "printenv", "SIDELOCK_NAME").stdout == "b\na\n"
    pod.hold("b", "c")
    assert other.call("run", "-n", "a", "c", "--", "true").returncode == BUSY
    wait_until(lambda: redis.lock_keys() == ["sidelock:b", "sidelock:c"])


def test_runs_on_names_in_any_order_lose_no_update(pod, other, world):
    chance = random.Random(1)
    script = (
        "for name in $SIDELOCK_NAME; do n=$(cat $name); sleep 0.01; echo $((n + 1)) >$name; done"
    )
    expected = dict.fromkeys("abc", 0)
    for name in expected:
        (world.folder / name).write_text("0")
    runs = []
    for _ in range(16):
        names = chance.sample("abc", chance.randint(1, 3))
        runs.append(chance.choice([pod, other]).start("run", *names, "--", "sh", "-c", script))
        for name in names:
            expected[name] += 1
    assert [run.wait() for run in runs] == [0] * len(runs)
    assert {name: int((world.folder / name).read_text()) for name in expected} == expected


def test_a_crash_delay_follows_a_kill_but_not_an_exit(pod, redis):
    delayed = ["--crash-delay", "1m"]
    assert pod.call("run", *delayed, "exits", "--", "false").returncode == 1
    assert redis.lock_keys() == []

    assert pod.call("run", *delayed, "crashes", "-c", "kill -KILL $$").returncode == 137
    pod.hold(*delayed, "killed").signal(signal.SIGKILL)
    for name in ("crashes", "killed"):
        wait_until(lambda name=name: pod.sidecar.inspect(name).holders[0].gone)
        assert pod.call("run", "-n", name, "--", "true").returncode == BUSY
