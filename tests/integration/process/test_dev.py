"""The private Redis of --dev."""

import os
import signal
import stat
from pathlib import Path

import pytest
import redis

from support.waiting import wait_until


@pytest.fixture
def scratch(world):
    """Its name needs escaping in a URL."""
    folder = world.folder / "a b%41?#"
    folder.mkdir()
    return folder


def start(world, scratch, **options):
    env = {"TMPDIR": scratch} | options.pop("env", {})
    return world.sidecar(None, dev=True, settle=None, env=env, **options)


def server_info(scratch):
    (path,) = scratch.glob("*/redis.sock")
    with redis.Redis(unix_socket_path=str(path)) as client:
        return client.info()


def test_it_grants_at_once_from_a_redis_that_only_it_can_reach(world, scratch):
    sidecar = start(world, scratch)
    assert sidecar.session().acquire("stock", wait=0).token > 0
    (folder,) = scratch.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert server_info(scratch)["tcp_port"] == 0
    assert "exclude no other sidecar" in sidecar.log


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_nothing_outlives_the_sidecar(world, scratch, ending):
    sidecar = start(world, scratch)
    server = Path(f"/proc/{server_info(scratch)['process_id']}")
    getattr(sidecar, ending)()
    wait_until(lambda: not server.exists() and not any(scratch.iterdir()))


def test_ctrl_c_leaves_redis_to_the_last_holder(world, scratch):
    sidecar = start(world, scratch)
    session = sidecar.session()
    lease = session.acquire("stock")
    os.killpg(sidecar.pid, signal.SIGINT)
    session.unlock(lease)
    session.close()
    assert sidecar.wait() == 0
    assert not any(scratch.iterdir())


@pytest.mark.parametrize(
    ("server", "message"),
    [(None, "apt-get install redis-server"), ("/bin/false", "redis-server did not start")],
)
def test_a_missing_or_broken_server_is_named(world, scratch, server, message):
    if server:
        (world.folder / "redis-server").symlink_to(server)
    sidecar = start(world, scratch, env={"PATH": world.folder}, wait=None)
    assert sidecar.wait() > 0
    assert message in sidecar.log
    assert not any(scratch.iterdir())


@pytest.mark.parametrize("name", ["missing", "long" * 30])
def test_an_unusable_temporary_folder_is_named(world, name):
    sidecar = start(world, world.folder / name, wait=None)
    assert sidecar.wait() > 0
    assert "TMPDIR" in sidecar.log
