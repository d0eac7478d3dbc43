"""The log, and readers of it that stall or leave."""

import contextlib
import json
import os

import pytest

from support.api import pb


def test_json_has_a_line_for_each_event_and_none_for_locks(world, redis):
    sidecar = world.sidecar(redis, log_format="json")
    session = sidecar.session()
    session.unlock(session.acquire("first"))
    quiet = sidecar.log
    for number in range(20):
        session.unlock(session.acquire(f"stock:{number}"))
    assert sidecar.log == quiet

    redis.kill()
    sidecar.wait_for_log(r'"level":"(warning|error)".*\n')
    for line in sidecar.log.splitlines():
        assert list(json.loads(line)) == ["time", "level", "message"]


def test_the_level_hides_what_is_below_it(world, redis):
    assert " info: " in world.sidecar(redis).log
    assert world.sidecar(redis, log_level="error").log == ""


@pytest.mark.parametrize("reader", ["stalled", "gone", "never there"])
def test_locks_go_on_without_a_reader(world, redis, reader):
    pipe = world.folder / "pipe"
    os.mkfifo(pipe)
    end = world.enter_context(open(pipe, "r+b", buffering=0))  # noqa: SIM115
    os.set_blocking(end.fileno(), False)
    with contextlib.suppress(BlockingIOError):
        while reader == "stalled":
            os.write(end.fileno(), b"x" * 4096)
    redirection = "<&- >&- 2>&-" if reader == "never there" else f"2>{pipe}"
    sidecar = world.sidecar(redis, wrapper=["sh", "-c", f'exec "$@" {redirection}', "sh"])
    if reader == "gone":
        end.close()

    redis.kill()
    sidecar.wait_for_state(pb.REDIS_STATE_UNAVAILABLE)
    redis.start()
    session = sidecar.session()
    session.unlock(session.acquire("stock"))
