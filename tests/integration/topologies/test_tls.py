import shutil
import socket
import ssl

import pytest

from integration.topologies.certificates import Authority
from integration.topologies.scenes import hand_over, is_unavailable, pods, works
from support.paths import program
from support.topologies import ask
from support.waiting import PATIENCE, stays_true, wait_until


@pytest.fixture
def authority(world):
    return Authority(world)


def trusting(authority):
    return {"redis_ca": authority.root.certificate}


@pytest.mark.parametrize(
    ("host", "certified"), [("127.0.0.1", "IP:127.0.0.1"), ("LocalHost", "DNS:localhost")]
)
def test_locks_and_messages_pass_through_tls(world, authority, host, certified):
    server = authority.server(certified)
    hand_over(*pods(world, f"rediss://{host}:{server.tls_port}", **trusting(authority)))


def test_large_batches_pass_through_tls(world, authority):
    server = authority.server()
    session = world.sidecar(
        f"rediss://127.0.0.1:{server.tls_port}", **trusting(authority)
    ).session()
    calls = [session.start_acquire(f"{number:01000}") for number in range(1000)]
    assert len({call.result().lease_id for call in calls}) == len(server.lock_keys()) == 1000


def test_the_systems_authorities_are_trusted(world, authority):
    url = f"rediss://127.0.0.1:{authority.server().tls_port}"
    assert works(world.sidecar(url, env={"SSL_CERT_FILE": authority.root.certificate}).session())


def test_an_unknown_authority_gets_no_password(world, authority):
    server = authority.server()
    sidecar = world.sidecar(f"rediss://:secret@127.0.0.1:{server.tls_port}", wait="socket")
    assert is_unavailable(sidecar, "certificate was refused.*--redis-ca")
    assert server.calls("auth") == 0


@pytest.mark.parametrize(
    ("host", "certified"),
    [("localhost", "DNS:other.test,IP:127.0.0.1"), ("127.0.0.1", "DNS:localhost,IP:127.0.0.2")],
)
def test_a_certificate_for_another_host_is_refused(world, authority, host, certified):
    url = f"rediss://{host}:{authority.server(certified).tls_port}"
    sidecar = world.sidecar(url, wait="socket", **trusting(authority))
    assert is_unavailable(sidecar, "hostname mismatch")


def test_the_certificate_may_be_for_the_server_name_and_then_for_no_other(world, authority):
    url = f"rediss://127.0.0.1:{authority.server('DNS:cache.test,IP:127.0.0.2').tls_port}"
    assert is_unavailable(
        world.sidecar(url, wait="socket", **trusting(authority)), "--redis-server-name"
    )
    for name in ("cache.test", "Cache.Test.", "127.0.0.2"):
        assert works(world.sidecar(url, redis_server_name=name, **trusting(authority)).session())

    url = f"rediss://127.0.0.1:{authority.server('IP:127.0.0.1').tls_port}"
    other = world.sidecar(url, wait="socket", redis_server_name="cache.test", **trusting(authority))
    assert is_unavailable(other, "hostname mismatch")


def test_files_that_are_not_written_yet_are_waited_for(world, authority):
    url = f"rediss://127.0.0.1:{authority.server(clients='yes').tls_port}"
    client = authority.issue("client")
    sources = {"ca": authority.root.certificate, "cert": client.certificate, "key": client.key}
    files = {f"redis_{kind}": world.folder / f"late-{kind}" for kind in sources}
    sidecar = world.sidecar(url, wait="socket", **files)

    for kind, source in sources.items():
        sidecar.wait_for_log(f"waiting for .*late-{kind}")
        shutil.copy(source, files[f"redis_{kind}"])

    assert works(sidecar.session())


@pytest.mark.parametrize(
    ("host", "flags"),
    [("localhost", {}), ("localhost.", {}), ("127.0.0.1", {"redis_server_name": "localhost."})],
)
def test_the_host_name_is_sent_without_a_final_dot(world, authority, host, flags):
    identity = authority.issue("server", "DNS:localhost")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.certificate, identity.key)
    hosts = world.folder / "hosts"
    hosts.write_text("127.0.0.1 localhost localhost.\n")
    names = []
    context.sni_callback = lambda connection, name, context: names.append(name)
    port = world.port()
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(PATIENCE)
        url, env = f"rediss://{host}:{port}", {"CARES_HOSTS": hosts}
        world.sidecar(url, wait="socket", env=env, **trusting(authority), **flags)
        context.wrap_socket(listener.accept()[0], server_side=True).close()
    assert names == ["localhost"]


def test_a_session_is_resumed_until_the_authorities_change(world, authority):
    identity = authority.issue("server")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.certificate, identity.key)
    port = world.port()
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(PATIENCE)
        sidecar = world.sidecar(f"rediss://127.0.0.1:{port}", wait="socket", **trusting(authority))

        def is_resumed(before_closing=lambda: None):
            with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                connection.recv(1000)
                before_closing()
                return connection.session_reused

        assert [is_resumed() for _ in range(3)] == [False, True, True]

        stranger = Authority(world, "stranger").root.certificate
        is_resumed(lambda: shutil.copy(stranger, authority.root.certificate))
        with pytest.raises(OSError):
            is_resumed()
    sidecar.wait_for_log("certificate was refused")


@pytest.mark.parametrize("caching", ["yes", "no"])
def test_looks_go_on_until_the_server_takes_a_wrong_certificate(world, authority, caching):
    server = authority.server(clients="yes", config=f"tls-session-caching {caching}")
    client = authority.issue("client")
    flags = {"redis_cert": client.certificate, "redis_key": client.key, "ttl": "3s"}
    sidecar = world.sidecar(f"rediss://127.0.0.1:{server.tls_port}", **trusting(authority), **flags)
    session = sidecar.session()
    lease = session.acquire("stock")
    stays_true(lambda: session.holds(lease), 3.5)

    wrong = authority.issue("wrong", "DNS:other.test")
    shutil.copy(wrong.key, server.client.config_get("tls-key-file")["tls-key-file"])
    server.client.config_set("tls-cert-file", str(wrong.certificate))

    assert is_unavailable(sidecar, "hostname mismatch")


def test_a_client_certificate_is_needed_and_can_be_replaced(world, authority):
    url = f"rediss://127.0.0.1:{authority.server(clients='yes').tls_port}"
    assert is_unavailable(world.sidecar(url, wait="socket", **trusting(authority)), "certificate")

    used = Authority(world, "stranger").issue("client")
    files = {"redis_cert": used.certificate, "redis_key": used.key}
    sidecar = world.sidecar(url, wait="socket", **trusting(authority), **files)
    assert is_unavailable(sidecar, "certificate")
    right = authority.issue("client")
    shutil.copy(right.key, used.key)
    shutil.copy(right.certificate, used.certificate)
    assert works(sidecar.session())


def test_each_side_without_tls_is_told(world, authority):
    server = authority.server()
    plain = world.sidecar(f"redis://127.0.0.1:{server.tls_port}", wait="socket", ttl="3s")
    assert is_unavailable(plain, "rediss://")
    secure = world.sidecar(f"rediss://{server.address}", wait="socket", ttl="3s")
    assert is_unavailable(secure, "TLS")


@pytest.mark.parametrize(
    ("url", "flag", "cause"),
    [
        ("rediss://127.0.0.1:1", "--redis-ca", "cannot use .* for TLS"),
        ("rediss://127.0.0.1:1", "--redis-cert", "cannot use .* for TLS"),
        ("rediss://127.0.0.1:1", "--redis-key", "--redis-cert"),
        ("redis://127.0.0.1:1", "--redis-ca", "not encrypted"),
        ("redis://127.0.0.1:1", "--redis-server-name", "not encrypted"),
        ("rediss://127.0.0.1:1", "--redis-server-name", "a host name alone"),
    ],
)
def test_unusable_files_stop_the_start(world, url, flag, cause):
    (world.folder / "file").write_text("not PEM")
    where = ("--socket", world.folder / "socket", "--redis", url)
    sidecar = world.spawn(program("sidelockd"), *where, flag, world.folder / "file")
    assert sidecar.wait() != 0
    sidecar.wait_for_log(cause)


@pytest.mark.parametrize("sentinel_tls", [True, False])
def test_sentinels_and_their_primary_use_tls(world, authority, sentinel_tls):
    """The certificates name only the URL's host, though the Sentinel announces a number."""
    primary = authority.server("DNS:localhost")
    port = world.port()
    settings = authority.config(authority.issue("sentinel", "DNS:localhost"))
    monitor = f"sentinel monitor locks 127.0.0.1 {primary.tls_port} 1"
    sentinel = world.redis(
        "--sentinel", config=f"tls-port {port}\ntls-replication yes\n{settings}{monitor}"
    )
    where = f"{port}/locks" if sentinel_tls else f"{sentinel.port}/locks?sentinel_tls=false"
    hand_over(*pods(world, f"rediss+sentinel://localhost:{where}", **trusting(authority)))


def test_a_cluster_uses_tls(world, authority):
    clustered = "cluster-enabled yes\ntls-cluster yes"
    first, second = nodes = [authority.server("DNS:localhost", config=clustered) for _ in range(2)]
    ask(first, "CLUSTER", "ADDSLOTS", *range(8192))
    ask(second, "CLUSTER", "ADDSLOTS", *range(8192, 16384))
    ask(first, "CLUSTER", "MEET", "127.0.0.1", second.tls_port)
    wait_until(lambda: all("state:ok" in ask(node, "CLUSTER", "INFO") for node in nodes))
    holder, waiter = pods(world, f"rediss://localhost:{first.tls_port}", **trusting(authority))
    for name in ("{b}", "{a}"):
        hand_over(holder, waiter, name)
    assert all(node.script_calls() for node in nodes)
