"""What the conformance suite cannot ask of the blocking client: blocks, owners and interrupts."""

import asyncio
import contextlib
import contextvars
import gc
import itertools
import math
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import sidelock
from sidelock._address import Address
from sidelock._session import Session
from support.waiting import stays_true, wait_until

pytestmark = pytest.mark.all

LONG = 600


@pytest.fixture
def client(sidecar):
    with sidelock.Client(sidecar.socket) as opened:
        yield opened


def is_free(client, name, **options):
    with contextlib.suppress(sidelock.Busy), client.lock(name, wait=0, **options):
        return True
    return False


def test_a_block_re_enters_on_its_own_thread_only(client):
    with client.lock("a") as outer, ThreadPoolExecutor(1) as pool:
        with client.lock("a", wait=0) as inner:
            assert inner.token == outer.token
        assert outer.held and not inner.held
        assert not pool.submit(contextvars.copy_context().run, is_free, client, "a").result()
        assert pool.submit(is_free, client, "a", owner=outer.owner).result()
        assert not is_free(client, "a", owner="")


def test_a_lease_that_outlives_its_request_is_not_shared_with_the_next(client):
    def dependency():
        with client.lock("in a generator"):
            yield

    # A web framework runs each request's steps so, on whichever thread of its pool is idle.
    generator = dependency()
    contextvars.copy_context().run(next, generator)
    assert not contextvars.copy_context().run(is_free, client, "in a generator")
    contextvars.copy_context().run(generator.close)
    assert is_free(client, "in a generator")

    client.lock("acquired").acquire()
    gc.collect()
    assert not is_free(client, "acquired")


def test_a_block_reports_a_loss_unless_it_has_an_error_of_its_own(client):
    def lose(lease):
        client.revoke("a")
        wait_until(lambda: not lease.held)

    with pytest.raises(sidelock.Lost) as caught, client.lock("a") as lease:
        lose(lease)
    assert pickle.loads(pickle.dumps(caught.value)).reason == "revoked"
    with pytest.raises(KeyError), client.lock("a") as lease:
        lose(lease)
        raise KeyError
    with client.lock("a") as lease:
        lease.release()


def test_on_lost_may_wait_for_the_client(client):
    heard = []

    def stop(loss):
        with pytest.raises(sidelock.Lost):
            lease.release()
        heard.append(loss.reason)

    lease = client.lock("a", on_lost=stop).acquire()
    client.revoke("a")
    assert wait_until(lambda: heard) == ["revoked"]


@pytest.mark.parametrize("on_lost", [asyncio.Queue().put, "stop"])
def test_an_on_lost_that_could_never_run_is_refused(client, on_lost):
    with pytest.raises(sidelock.Invalid, match="on_lost"):
        client.lock("a", on_lost=on_lost).acquire()


def test_a_check_waits_for_a_loss_that_is_being_read(world, redis, monkeypatch):
    """After a pause, the client's own thread and the application wake at the same moment."""

    def lose_slowly(session, *arguments):
        monkeypatch.setattr("sidelock._common.clock", lambda: session.now)
        is_reading.set()
        time.sleep(0.2)
        lose(session, *arguments)

    is_reading, lose = threading.Event(), Session._lose
    sidecar = world.sidecar(redis, ttl="10m")
    with sidelock.Client(sidecar.socket) as client:
        lease = client.lock("a").acquire()
        time.sleep(0.01)
        monkeypatch.setattr(Session, "_lose", lose_slowly)
        sidecar.control.revoke("a")
        wait_until(is_reading.is_set)
        assert not lease.held


def test_a_block_whose_work_is_done_outlasts_a_dead_sidecar(client, sidecar, redis, caplog):
    with client.lock("a"):
        sidecar.kill()
    assert "not confirmed" in caplog.text
    sidecar.start()
    wait_until(lambda: not redis.lock_keys())


def test_a_wait_outlasts_a_sidecar_that_is_told_to_stop(client, sidecar):
    with ThreadPoolExecutor(1) as pool, client.lock("a"):
        waiter = pool.submit(client.lock("a").acquire)
        sidecar.wait_for_waiters(1)
        sidecar.stop()
        sidecar.start()
        sidecar.wait_for_waiters(1)
        client.shutdown()
        assert "shut down" in str(waiter.exception())


def test_a_job_counts_only_once_it_is_marked(client):
    for marks in False, True:
        with client.lock("job", once=timedelta(hours=1)) as lease:
            if marks:
                lease.mark_done()
    with pytest.raises(sidelock.Done) as caught, client.lock("job", once=3600):
        pass
    assert 3500 < caught.value.remaining <= 3600
    with pytest.raises(sidelock.Invalid), client.lock("plain") as lease:
        lease.mark_done()


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        ([], {}, "name"),
        ([["a", "b"]], {}, "text"),
        (["a", 2], {}, "text"),
        (["\udc80"], {}, "text"),
        (["a" * 5_000_000], {}, "too large"),
        (["a"], {"wait": -1}, "wait takes seconds"),
        (["a"], {"wait": "2s"}, "wait takes seconds"),
        (["a"], {"wait": True}, "wait takes seconds"),
        (["a"], {"max_hold": math.nan}, "max_hold takes seconds"),
        (["a"], {"min_hold": math.inf}, "min_hold"),
        (["a"], {"permits": 0}, "permits"),
        (["a"], {"permits": -1}, "permits"),
        (["a"], {"permits": 2, "shared": True}, "permits"),
    ],
    ids=itertools.count(),
)
def test_bad_input_is_named_and_costs_no_lease(client, names, options, cause):
    with client.lock("held", wait=math.inf), pytest.raises(sidelock.Invalid, match=cause):
        client.lock(*names, **options).acquire()


def test_a_lock_object_serves_once(client):
    lock = client.lock("a")
    with lock as lease:
        with pytest.raises(sidelock.Invalid, match="each time"), lock:
            pass
        assert lease.held


def test_the_address_is_found_as_the_sidecar_finds_it(monkeypatch):
    monkeypatch.setenv("SIDELOCK_SOCKET", " UNIX:///from/env\n")
    assert [Address(given).text for given in ("", "unix:a.sock")] == ["/from/env", "a.sock"]
    monkeypatch.delenv("SIDELOCK_SOCKET")
    monkeypatch.setattr(os.path, "exists", lambda path: False)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert Address("").text == "/run/sidelock/sidelock.sock"
    monkeypatch.setattr(os, "geteuid", lambda: 7)
    for runtime, folder in ("/x", "/x/sidelock"), ("relative", "/tmp/sidelock-7"):
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        assert Address("").text == f"{folder}/sidelock.sock"
    for bad in "host:7479", "redis://host", "'/a'", "tcp://host", "tcp://h:x", "/" + "a" * 107:
        with pytest.raises(sidelock.Invalid):
            sidelock.Client(bad)


def test_another_users_socket_at_the_fallback_path_is_refused(world, redis, monkeypatch):
    (world.folder / "sidelock").mkdir()
    world.sidecar(redis, socket=world.folder / "sidelock/sidelock.sock")
    with monkeypatch.context() as patch, sidelock.Client() as client:
        patch.delenv("SIDELOCK_SOCKET", raising=False)
        patch.setenv("XDG_RUNTIME_DIR", str(world.folder))
        patch.setattr(os.path, "exists", lambda path: False)
        patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        with pytest.raises(sidelock.Unavailable, match="another user"):
            client.lock("a").acquire()


@contextlib.contextmanager
def interrupt_at(step):
    """Raises KeyboardInterrupt at that line of the package, counted in this thread. Yields a list
    that is not empty if it came so far."""
    steps, reached = itertools.count(), []

    def trace(frame, event, _):
        if not frame.f_globals["__name__"].startswith("sidelock._"):
            return None
        # Python discards what a finalizer raises.
        if event == "line" and frame.f_code.co_name != "__del__" and next(steps) == step:
            reached.append(frame.f_lineno)
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield reached
    finally:
        sys.settrace(None)


def test_an_interrupt_at_any_line_leaves_no_orphan_and_spares_other_leases(client, sidecar):
    rival = sidecar.session()
    with client.lock("outer") as outer:
        for step in itertools.count():
            with interrupt_at(step) as reached, client.lock("a", "outer", crash_delay=LONG):
                pass
            rival.unlock(rival.acquire("a", wait=10))
            assert outer.held and is_free(client, "outer")
            if not reached:
                break
    assert step > 50
    assert not sidecar.status().leases


def test_a_client_that_is_dropped_hangs_up_unless_it_holds_a_lease(world, redis):
    sidecar = world.sidecar(redis, ttl="3s")
    with sidelock.Client(sidecar.socket).lock("a"):
        gc.collect()
        assert sidecar.status().held == 1
    wait_until(lambda: not sidecar.status().sessions)

    sidelock.Client(sidecar.socket).lock("kept").acquire()
    gc.collect()
    stays_true(lambda: sidecar.status().held == 1, 0.3)
    # Its session ends with the lease, and does not stay behind in this process.
    sidecar.control.revoke("kept")
    wait_until(lambda: not sidecar.status().sessions)


def test_threads_that_pass_a_lock_on_never_overlap(client, sidecar, redis):
    inside, tokens = [], []

    def work(_):
        for _ in range(100):
            with client.lock("hot") as lease:
                inside.append(lease.token)
                os.sched_yield()
                tokens.append(list(inside))
                inside.pop()
            assert not lease.held

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert [each for (each,) in tokens] == sorted({each for (each,) in tokens})
    wait_until(lambda: not sidecar.status().leases and not redis.lock_keys())
