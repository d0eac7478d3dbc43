"""Claiming the socket's path, and giving it up."""

import os
import signal
import stat

import pytest

from support.transport import DisconnectedError
from support.waiting import wait_until


def refusal(sidecar):
    assert sidecar.wait() != 0
    return sidecar.log


def test_it_makes_the_directory_sets_the_mode_and_cleans_up(world, redis):
    path = world.folder / "a/b/s.sock"
    sidecar = world.sidecar(redis, socket=path, socket_mode="0606")
    assert stat.S_IMODE(path.stat().st_mode) == 0o606
    sidecar.stop()
    assert list(path.parent.iterdir()) == []


def test_a_stale_socket_is_replaced(sidecar):
    sidecar.kill()
    assert sidecar.socket.exists()
    sidecar.start().session().acquire("x")


@pytest.mark.parametrize("frozen", [False, True])
def test_a_live_sidecars_socket_is_left_alone(world, redis, sidecar, frozen):
    if frozen:
        sidecar.pause()
    second = world.sidecar(redis, socket=sidecar.socket, wait=None)
    assert "already listening" in refusal(second)
    sidecar.resume()
    assert sidecar.client().status().identity == "pod-1"


def test_a_file_that_is_no_socket_is_left_alone(world, redis):
    path = world.folder / "precious"
    path.write_text("data")
    assert "is not a socket" in refusal(world.sidecar(redis, socket=path, wait=None))
    assert path.read_text() == "data"


def test_a_directory_that_cannot_be_made_is_explained(world, redis):
    (world.folder / "file").touch()
    log = refusal(world.sidecar(redis, socket=world.folder / "file/below/s.sock", wait=None))
    assert "Not a directory" in log
    assert "--socket" in log


def test_of_sidecars_that_start_together_one_wins(world, redis, sidecar):
    sidecar.kill()
    stopped = ["sh", "-c", 'kill -STOP $$; exec "$@"', "-"]
    rivals = [
        world.sidecar(redis, socket=sidecar.socket, wait=None, wrapper=stopped) for _ in range(5)
    ]
    wait_until(lambda: all(rival.status_field("State") == "T" for rival in rivals))
    for rival in rivals:
        os.kill(rival.pid, signal.SIGCONT)
    wait_until(lambda: sum(rival.running for rival in rivals) == 1)

    (winner,) = [rival for rival in rivals if rival.running]
    status = wait_until(winner.status, ignoring=(OSError, DisconnectedError))
    assert status.identity == winner.identity
    assert all("already listening" in refusal(rival) for rival in rivals if rival is not winner)


def test_a_successors_socket_is_not_removed(world, redis, sidecar):
    sidecar.socket.unlink()
    successor = world.sidecar(redis, socket=sidecar.socket)
    sidecar.stop()
    assert successor.client().status().identity == "pod-2"
