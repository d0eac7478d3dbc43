"""Usage: programs.py NAME [gevent]. Applications that need a process to themselves."""

import sys
import time

if sys.argv[2:] == ["gevent"]:
    from gevent import monkey

    monkey.patch_all()
if sys.argv[1] == "without_boottime":
    del time.CLOCK_BOOTTIME

import asyncio
import contextlib
import os
import signal

import sidelock

client = sidelock.Client()


def say(words):
    print(words, flush=True)


def is_busy(name):
    with contextlib.suppress(sidelock.Busy), client.lock(name, wait=0):
        return False
    return True


def fork():
    """The child leaves its parent's block, and then holds a lock of its own."""
    with client.lock("parent") as lease:
        if os.fork():
            time.sleep(600)
        assert not lease.held and is_busy("parent")
    with client.lock("child"):
        say(f"child {os.getpid()}")
        time.sleep(600)


def fork_in_asyncio():
    async def hold(name):
        async with shared.lock(name):
            if name == "parent" and not os.fork():
                asyncio.run(hold("child"))
            if name == "child":
                say(f"child {os.getpid()}")
            time.sleep(600)

    shared = sidelock.AsyncClient()
    asyncio.run(hold("parent"))


def greenlets():
    import gevent

    with client.lock("a"):
        assert not is_busy("a")
        assert gevent.spawn(is_busy, "a").get()
        with gevent.Timeout(0.05, False), client.lock("a", owner=""):
            raise AssertionError("it entered")
        waiter = gevent.spawn(client.lock("a").acquire)
        while not client.status().waiting:
            gevent.sleep(0.005)
        waiter.kill()
    client.lock("a", wait=10).acquire().release()
    assert not client.status().leases


def interrupted():
    with contextlib.suppress(KeyboardInterrupt), client.lock("a", min_hold=600):
        raise AssertionError("it entered")
    say("interrupted")
    time.sleep(600)


def shut_down_by_a_signal():
    async def main():
        await waiting.lock("a").acquire()

    waiting = sidelock.AsyncClient()
    signal.signal(signal.SIGTERM, lambda *_: (client.shutdown(), waiting.shutdown()))
    for wait in lambda: asyncio.run(main()), client.lock("a").acquire:
        with contextlib.suppress(sidelock.Cancelled):
            wait()
            raise AssertionError("it entered")


def exit_in_a_block():
    def hold():
        with client.lock("a"):
            yield

    global generator
    generator = hold()
    next(generator)


def without_boottime():
    with client.lock("a") as lease:
        assert 10 < lease.valid_for < 30


globals()[sys.argv[1]]()
