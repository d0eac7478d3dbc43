"""sidelockd's command line and variables, as people get them wrong."""

import re
from pathlib import Path

import pytest

from support.paths import ROOT, program

SECRET = "hunter2"
# No server is behind it, and a refused command line never gets as far as trying.
NOWHERE = "unix:///nonexistent/redis.sock"
REDIS = ["--redis", NOWHERE]

REFUSALS = [
    ([], {}, "no Redis is named; give --redis"),
    (["--redis"], {}, "--redis needs a value"),
    (["--identity", f"--redis=redis://:{SECRET}@localhost"], {}, "--identity needs a value"),
    ([f"redis://:{SECRET}@localhost"], {}, "argument 1 is not a flag"),
    ([f"--redis redis://:{SECRET}@localhost"], {}, "are one argument; write --redis=VALUE"),
    ([*REDIS, "--redis-password", SECRET], {}, "no flag --redis-password; see"),
    ([*REDIS, f"--password={SECRET}"], {}, "no flag --password; see"),
    (["--\x1b[2J"], {}, r"no flag --\x1b[2J"),
    (["-d"], {}, "no flag -d; see"),
    (["--redis", f"redis://:my {SECRET}@localhost"], {}, "as %20"),
    (["--redis", f"{NOWHERE} " * 65], {}, "over 64 URLs"),
    ([*REDIS, "--dev"], {}, "only one of them"),
    (["--dev"], {"SIDELOCK_REDIS": NOWHERE}, "only one of them"),
    (["--dev", "--redis-ca=ca.pem"], {}, "without passwords or TLS"),
    ([*REDIS, "--redlock"], {}, "from 3 to 15 independent servers, not 1"),
    ([*REDIS, "--redis", f"{NOWHERE}2", *REDIS, "--redlock"], {}, "URLs 1 and 3 are the same"),
    (REDIS, {"SIDELOCK_REDISSON": "maybe"}, "SIDELOCK_REDISSON: it is a switch"),
    ([*REDIS, "--ttl=soon"], {}, "--ttl: it is not a duration"),
    ([*REDIS, "--ttl=99ms"], {}, "100ms or more"),
    ([*REDIS, "--ttl=300000"], {}, "a bare number is seconds"),
    ([*REDIS, "--ttl=1m"], {}, "--ttl (1m) is longer than --settle (30s)"),
    ([*REDIS, "--settle", "-1"], {}, "--settle: a duration cannot be negative"),
    ([*REDIS, "--prefix="], {}, "give --redisson"),
    (REDIS, {"SIDELOCK_PREFIX": " "}, "give --redisson"),
    ([*REDIS, "--prefix=a:", "--redisson"], {}, "--redisson means no prefix"),
    *(([*REDIS, "--prefix", text], {}, "one whole tag") for text in ("{a", "a}", "{}", "{a}{b}")),
    ([*REDIS, "--prefix", "p" * 257], {}, "over 256 bytes"),
    ([*REDIS, "--identity", "i" * 256], {}, "over 255 bytes"),
    ([*REDIS, "--identity", "a\nb"], {}, "control character"),
    ([*REDIS, "--identity", b"\xff"], {}, "not UTF-8"),
    ([*REDIS, "--socket", "/" + "s" * 107], {}, "--socket: the socket path is over"),
    ([*REDIS, "--socket-mode=rw"], {}, "not an octal mode"),
    ([*REDIS, "--socket-mode=432"], {}, "in quotes in YAML"),
    ([*REDIS, "--metrics=localhost"], {}, "needs a port"),
    ([*REDIS, "--metrics=127.0.0.1:65536"], {}, "needs a port"),
    ([*REDIS, "--metrics=::1:80"], {}, "needs brackets"),
    ([*REDIS, "--listen=127.0.0.1:7479"], {}, "works only with --dev"),
    (REDIS, {"SIDELOCK_LISTEN": "127.0.0.1:7479"}, "SIDELOCK_LISTEN works only with --dev"),
    *(
        ([*REDIS, "--listen", text], {}, "--listen: it needs a host and a port")
        for text in ("7479", ":7479", "localhost", "::1:7479", "/run/a.sock")
    ),
    (REDIS, {"SIDELOCK_SOCKET": "tcp://127.0.0.1:7479"}, "sidelockd --dev --listen"),
    *(
        ([*REDIS, "--metric-groups", text], {}, "the beginning of names")
        for text in ("*", "a,*:b", '"order:"', "a\x1b", b"\xff", "g" * 129)
    ),
    ([*REDIS, "--metric-groups", ",".join(map(str, range(33)))], {}, "over 32 groups"),
    ([*REDIS, "--log-level=loud"], {}, "debug, info, warning or error"),
    ([*REDIS, "--log-format=xml"], {}, "text or json"),
]


@pytest.mark.parametrize(("arguments", "env", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_a_bad_setting_is_refused_with_its_cause(world, arguments, env, message):
    env = {"SIDELOCK_SOCKET": world.folder / "unused.sock"} | env
    result = world.run(program("sidelockd"), *arguments, env=env)
    assert (result.returncode, result.stdout) == (64, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert SECRET not in result.stderr


def test_a_bad_url_is_refused_without_its_password(world):
    sidecar = world.sidecar(f"redis://:{SECRET}@127.0.0.1:port", wait=None)
    assert sidecar.wait() == 64
    assert "port" in sidecar.log
    assert SECRET not in sidecar.log


def test_the_manual_has_exactly_the_flags_of_the_help(world):
    result = world.run(program("sidelockd"), "--help")
    manual = (ROOT / "docs/sidecar.md").read_text().partition("## Limits")[0]
    assert result.returncode == 0
    assert re.findall(r"(?m)^\| `(--[^`]+)`", manual) == re.findall(r"(?m)^  (--.+)", result.stdout)
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_version(world):
    assert re.fullmatch(r"sidelockd [\d.]+\n", world.run(program("sidelockd"), "--version").stdout)


def test_what_kubernetes_sets_for_services_is_ignored(world, redis):
    env = {"SIDELOCK_REDIS": redis.url, "SIDELOCK_VERSION": "1", "SIDELOCK_HELP": "1"}
    for service in ("SIDELOCK", "SIDELOCK_REDIS", "SIDELOCK_METRICS", "SIDELOCK_SENTINEL"):
        env |= {
            f"{service}_SERVICE_HOST": "127.0.0.1",
            f"{service}_SERVICE_PORT": "1",
            f"{service}_PORT": "tcp://127.0.0.1:1",
            f"{service}_PORT_1_TCP_ADDR": "127.0.0.1",
        }
    world.sidecar(None, env=env).session().acquire("stock")
    assert redis.lock_keys() == ["sidelock:stock"]


def test_a_password_shows_neither_in_ps_nor_in_the_log(world):
    redis = world.redis("--requirepass", SECRET, client_options={"password": SECRET})
    sidecar = world.sidecar(f"redis://:{SECRET}@{redis.address}", log_level="debug")
    sidecar.session().acquire("stock")
    shown = Path(f"/proc/{sidecar.pid}/cmdline").read_text()
    assert redis.address in shown
    assert SECRET not in shown + sidecar.log
