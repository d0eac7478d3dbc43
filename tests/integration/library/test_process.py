"""What the library promises its process beyond the rules for every client."""

import os
import socket
from pathlib import Path

import pytest

from integration.library.puppet import FOREVER, LOCK, LOSS, Puppet, ok
from support.api import pb
from support.scripted_sidecar import ScriptedSidecar
from support.waiting import stays_true, wait_until


@pytest.fixture
def script(world):
    return ScriptedSidecar(world)


def hold(world, script):
    app = Puppet(world, script.socket)
    app.lock_async("a")
    script.open_session()
    request = script.expect("Acquire")
    script.grant(request)
    return app, ok(app.event(LOCK)), request.message.lease_id


def test_an_application_that_was_paused_for_a_ttl_keeps_its_lock(world, redis):
    sidecar = world.sidecar(redis, ttl="2s")
    app = Puppet(world, sidecar.socket)
    lease = app.lock("a")
    app.process.pause()
    app.start("describe", lease)
    stays_true(lambda: sidecar.status().held == 1, 2.1)
    app.process.resume()
    assert app.answer().held
    assert app.unlock(lease) == "ok"


def test_a_paused_application_learns_of_a_loss_on_waking(app, sidecar):
    lease = app.lock("a")
    app.process.pause()
    app.start("describe", lease)
    sidecar.control.revoke("a")
    wait_until(lambda: sidecar.status().leases[0].state == pb.LEASE_STATE_LOST)
    stays_true(lambda: not app.has_answered(), 0.02)
    app.process.resume()
    assert not app.answer().held


def test_waiting_wakes_no_thread(app, rival, sidecar):
    def wake_ups():
        return sum(
            int(line.split()[1])
            for task in Path(f"/proc/{app.process.pid}/task").iterdir()
            for line in (task / "status").read_text().splitlines()
            if "ctxt_switches" in line
        )

    def is_still():
        before = wake_ups(), app.process.cpu_seconds
        return not app.has_answered(0.3) and (wake_ups(), app.process.cpu_seconds) == before

    lease = rival.lock("a")
    app.start("lock", name="a", wait_ms=FOREVER)
    sidecar.wait_for_waiters(1)
    wait_until(is_still)
    rival.unlock(lease)
    ok(app.answer())
    wait_until(is_still)


def test_a_write_to_a_closed_socket_raises_no_sigpipe(world, script):
    app, lease, _ = hold(world, script)
    script.connection.shutdown(socket.SHUT_RD)
    ok(app.call("unlock_async", lease))
    assert not app.holds(lease)


def test_the_sidecar_s_words_are_safe_to_print(world, script):
    app, _, lease_id = hold(world, script)
    script.tell(lost=pb.Loss(lease_id=lease_id, message="taken\x1b[2J"))
    assert app.event(LOSS).error == r"taken\x1b[2J"


def test_failures_name_their_remedy(app, sidecar):
    lease = app.lock("a")
    sidecar.kill()
    answer = app.call("unlock", lease)
    assert answer.result == "unavailable"
    assert "the lease is over" in answer.error
    wait_until(lambda: "nothing listens there; start sidelockd" in app.try_lock("a").error)
    sidecar.start()


def test_a_forbidden_socket_ends_even_an_endless_wait(world, script):
    script.socket.chmod(0)
    powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    app = Puppet(world, script.socket, powerless)
    for wait_ms in 0, FOREVER:
        answer = app.try_lock("a", wait_ms=wait_ms)
        assert answer.result == "unavailable"
        assert "permission denied" in answer.error
        assert "--socket-mode" in answer.error


@pytest.mark.parametrize("unlocks", [True, False], ids=["unlocked", "held"])
def test_a_close_waits_for_the_sidecar(world, redis, sidecar, unlocks):
    """The successor is ready beforehand, so that a loaded machine cannot make it late."""
    successor = world.sidecar(redis)
    path = world.folder / "current.sock"
    path.symlink_to(sidecar.socket)
    app = Puppet(world, path)
    lease = app.lock("a")
    sidecar.kill()
    if unlocks:
        app.unlock(lease)
    app.process.popen.stdin.close()
    stays_true(lambda: app.process.running, 0.2)
    path.unlink()
    path.symlink_to(successor.socket)
    assert app.process.wait() == 0
    wait_until(lambda: redis.lock_keys() == [])
