"""URLs, passwords and names."""

import os
import re
import socket
import time
from urllib.parse import quote

import pytest

from integration.process.scraping import fetch
from integration.topologies.scenes import hand_over, is_unavailable, pods, works
from support.api import pb
from support.paths import program
from support.topologies import Cluster, Redlock, Replicated, ask, single
from support.waiting import stays_true, wait_until

SECRET = "p@ss:/w%41rd?#"


def guarded(world, password):
    return world.redis("--requirepass", password, client_options={"password": password})


def test_a_bare_address(world, redis):
    hand_over(*pods(world, redis.address))


def test_a_unix_socket_with_a_database(world):
    path = world.folder / "redis.sock"
    server = world.redis("--unixsocket", path)
    holder, waiter = pods(world, f"unix://{path}?db=3")
    hand_over(holder, waiter)
    holder.acquire("stock")
    assert server.connect(db=3).exists("sidelock:stock")
    assert server.client.dbsize() == 0


def test_ipv6(world):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    server = world.redis("--bind", "127.0.0.1", "::1")
    hand_over(*pods(world, f"redis://[::1]:{server.port}"))


def test_a_user_with_an_encoded_password(world, redis):
    ask(redis, "ACL", "SETUSER", "a@b", "on", f">{SECRET}", "+@all", "~*", "&*")
    holder, waiter = pods(world, f"redis://a%40b:{quote(SECRET, safe='')}@{redis.address}")
    hand_over(holder, waiter)
    assert "a@b" in {client["user"] for client in redis.client.client_list()}
    assert "w%" not in holder.pod.log + str(holder.pod.status())


@pytest.mark.parametrize(
    ("credentials", "config", "cause"),
    [
        (":hunter2@", "requirepass right", "refused the user name or password"),
        ("hunter2@", "requirepass right", "redis://:password@host"),
        ("", "requirepass right", "wants a password"),
        (":hunter2@", "", "has no password"),
        (":hunter2@", 'rename-command AUTH ""', "refused the user name or password"),
    ],
)
def test_a_wrong_password_is_explained_once_and_not_shown(world, credentials, config, cause):
    proxy = world.proxy(world.redis(config=config))
    sidecar = world.sidecar(f"redis://{credentials}127.0.0.1:{proxy.port}", wait="socket")
    assert is_unavailable(sidecar, cause)
    wait_until(lambda: proxy.accepted >= 4)
    assert sidecar.log.count(cause) == 1
    assert "hunter2" not in sidecar.log + str(sidecar.status())


@pytest.mark.parametrize("url", ["http://:hunter2@h", "redis://me:hunter2", "redis://:hunter2@h/x"])
def test_a_bad_url_stops_the_start_and_is_not_shown(world, url):
    result = world.run(program("sidelockd"), "--socket", world.folder / "socket", "--redis", url)
    assert result.returncode != 0
    assert "--redis" in result.stderr
    assert "hunter2" not in result.stderr


def test_a_password_rotates_under_a_held_lock(world):
    server = guarded(world, "old")
    file = world.folder / "password"
    file.write_bytes(b"\xef\xbb\xbfold\r\n")
    holder, waiter = pods(world, server, redis_password_file=file)
    lease = holder.acquire("held")
    file.write_text("new\n")
    server.client.config_set("requirepass", "new")
    server.client.client_kill_filter(_type="normal", skipme=True)
    hand_over(holder, waiter)
    assert waiter.busy("held").holder == holder.pod.identity
    holder.unlock(lease)


@pytest.mark.parametrize("topology", [single, Cluster, Redlock])
def test_a_changed_password_is_tried_on_every_primary(world, topology):
    redis = topology(world)
    *others, last = redis.primaries
    for server in redis.primaries:
        ask(server, "ACL", "SETUSER", "app", "on", ">old-secret", "~*", "&*", "+@all")
    file, port = world.folder / "password", world.port()
    file.write_text("old-secret")
    flags = [flag.replace("://", "://app@") for flag in redis.flags]
    sidecar = world.sidecar(None, *flags, redis_password_file=file, metrics=f"127.0.0.1:{port}")

    def gauge(name):
        return float(re.search(rf"\nsidelock_redis_password_{name} (.*)", fetch(port)[1])[1])

    changed = time.time()
    for server in others:
        ask(server, "ACL", "SETUSER", "app", ">new-secret")
    file.write_text("new-secret")
    wait_until(lambda: gauge("refused"))
    sidecar.wait_for_log("has changed, and new connections .* refused the user name or password")
    assert gauge("time_seconds") < changed
    assert works(sidecar.session())

    ask(last, "ACL", "SETUSER", "app", ">new-secret")
    wait_until(lambda: not gauge("refused") and gauge("time_seconds") > changed)
    sidecar.wait_for_log("accepts the new password")
    assert "-secret" not in sidecar.log


def test_a_replica_is_refused_until_it_is_promoted(world):
    replica = Replicated(world).replicas[0]
    proxy = world.proxy(replica)
    sidecar = world.sidecar(proxy, wait="socket")
    assert is_unavailable(sidecar, "is a replica.*primary's address")
    stays_true(lambda: proxy.accepted < 20, 1)
    ask(replica, "REPLICAOF", "NO", "ONE")
    assert works(sidecar.session())
    assert sidecar.log.count("is a replica") == 1


def test_a_sentinel_is_not_taken_for_a_server(world):
    sidecar = world.sidecar(world.redis("--sentinel"), wait="socket")
    assert is_unavailable(sidecar, r"is a Sentinel.*redis\+sentinel://")


class Named:
    """Two servers on one port, and a name that a hosts file of our own points at either."""

    def __init__(self, world):
        self.first = world.redis()
        self.second = world.redis(
            "--bind", "127.0.0.2", port=self.first.port, client_options={"host": "127.0.0.2"}
        )
        self.hosts = world.folder / "hosts"
        self.point_at("127.0.0.1")
        url = f"redis://locks.test:{self.first.port}"
        self.session = world.sidecar(url, env={"CARES_HOSTS": self.hosts}).session()

    def point_at(self, *addresses):
        draft = self.hosts.with_suffix(".new")
        draft.write_text("".join(f"{address} locks.test\n" for address in addresses))
        draft.replace(self.hosts)


def test_the_name_is_resolved_again_on_each_connection(world):
    named = Named(world)
    named.point_at("127.0.0.2")
    named.first.kill()
    named.session.acquire("stock")
    assert named.second.lock_keys() == ["sidelock:stock"]


def test_the_name_is_resolved_again_when_the_primary_is_demoted(world):
    named = Named(world)
    assert works(named.session)
    named.point_at("127.0.0.2")
    ask(named.first, "REPLICAOF", "127.0.0.2", named.first.port)
    named.session.acquire("stock")
    assert named.second.lock_keys() == ["sidelock:stock"]


def test_each_address_of_a_name_is_tried(world):
    named = Named(world)
    named.point_at("127.0.0.1", "127.0.0.2")
    named.first.kill()
    assert works(named.session)


def test_a_silent_name_server_blocks_nothing(world):
    """The sidecar gets a resolv.conf of its own, which can name no port but 53."""
    if os.geteuid() != 0 or world.run("unshare", "--mount", "true").returncode != 0:
        pytest.skip("needs to make a mount namespace")
    port = world.port()
    address = f"127.53.{port // 256}.{port % 256}"
    settings = world.folder / "resolv.conf"
    settings.write_text(f"nameserver {address}\n")
    script = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
    with socket.socket(type=socket.SOCK_DGRAM) as name_server:
        name_server.bind((address, 53))
        name_server.settimeout(15)
        wrapper = ("unshare", "--mount", "sh", "-c", script, settings)
        sidecar = world.sidecar("redis://locks.test", wait="socket", wrapper=wrapper, ttl="12s")
        assert b"locks" in name_server.recv(512)
        assert sidecar.status().redis.state == pb.REDIS_STATE_CONNECTING
        assert is_unavailable(sidecar, "cannot resolve its name")
