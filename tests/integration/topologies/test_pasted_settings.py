"""Settings that were written for another client work, or the error shows the right form."""

import re
from pathlib import Path

import pytest

from integration.topologies.certificates import Authority
from integration.topologies.scenes import is_unavailable, works
from support.paths import program
from support.topologies import SentinelGroup

SECRET = "hunter2@k3y="


@pytest.fixture
def guarded(world):
    return world.redis("--requirepass", SECRET, client_options={"password": SECRET})


def shows_the_secret(pod):
    shown = pod.log + str(pod.status()) + Path(f"/proc/{pod.pid}/cmdline").read_text()
    return "hunter2" in shown or "k3y" in shown


@pytest.mark.parametrize(
    "form",
    [
        "{at},password={secret},abortConnect=False",
        "{at}, password = {secret}, ssl = False",
        '"redis://:{secret}@{at}"',
        "'{at},password={secret}'",
        '["redis://:{secret}@{at}", "redis://:{secret}@{at}"]',
        "redis://:{secret}@{at}/0?socket_timeout=5&decode_responses=True&family=0",
    ],
)
def test_another_clients_address_works(world, guarded, form):
    pod = world.sidecar(form.format(at=guarded.address, secret=SECRET))

    assert works(pod.session())
    assert not shows_the_secret(pod)


def test_azures_connection_string_works(world):
    authority = Authority(world)
    server = authority.server("DNS:cache.test")
    server.client.config_set("requirepass", SECRET)
    url = f"127.0.0.1:{server.tls_port},password={SECRET},ssl=True,sslHost=cache.test"

    pod = world.sidecar(url, redis_ca=authority.root.certificate)

    assert works(pod.session())
    assert not shows_the_secret(pod)


def test_other_clients_addresses_of_sentinels_work(world):
    group = SentinelGroup(world)
    hosts, name = group.url.removeprefix("redis+sentinel://").split("/")

    for url in (f"redis-sentinel://{hosts}/0#{name}", f"{hosts},serviceName={name}"):
        pod = world.sidecar(url)
        assert pod.status().redis.topology == "sentinel" and works(pod.session())


@pytest.mark.parametrize(
    "pasted",
    [
        "{ host: '127.0.0.1', port: 1, password: 'hunter2' }",
        "redis-cli -h 127.0.0.1 -p 1 -a hunter2",
        "host=127.0.0.1;port=1;password=hunter2",
        "127.0.0.1:1,password=a,hunter2",
        "REDIS_URL=redis://:hunter2@127.0.0.1:1",
    ],
)
def test_otherwise_the_right_form_is_shown(world, pasted):
    result = world.run(program("sidelockd"), "--socket", world.folder / "s", "--redis", pasted)

    assert result.returncode == 64
    assert "redis://user:password@host:6379" in result.stderr and "hunter2" not in result.stderr


@pytest.mark.parametrize("socket", ["tcp://127.0.0.1:9000", "127.0.0.1:9000", '"run/s.sock"'])
def test_a_socket_that_is_no_path_is_refused(world, redis, socket):
    folder = world.folder / "here"
    folder.mkdir()

    result = world.run(program("sidelockd"), *redis.flags, "--socket", socket, cwd=folder)

    assert result.returncode == 64 and re.search("--socket.*write a path", result.stderr)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("is_empty", [False, True])
def test_a_password_file_is_waited_for(world, guarded, is_empty):
    file = world.folder / "password"
    if is_empty:
        file.touch()
    pod = world.sidecar(guarded, wait="socket", redis_password_file=file)
    assert is_unavailable(pod, f"waiting for the password file {file}")

    file.write_text(SECRET)

    assert works(pod.session())


def test_a_password_file_that_can_never_be_read_stops_the_start(world, guarded):
    flags = ("--socket", world.folder / "s", "--redis-password-file", world.folder)

    result = world.run(program("sidelockd"), *guarded.flags, *flags)

    assert result.returncode == 64 and "cannot use the password file" in result.stderr
