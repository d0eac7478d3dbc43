"""What the conformance suite cannot ask of the asyncio client: tasks, cancelling and loops."""

import asyncio
import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import sidelock
from support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.all


@pytest.fixture
def client(sidecar):
    opened = sidelock.AsyncClient(sidecar.socket)
    yield opened
    asyncio.run(opened.close())


async def is_free(client, name, **options):
    with contextlib.suppress(sidelock.Busy):
        async with client.lock(name, wait=0, **options):
            return True
    return False


def test_a_block_re_enters_in_its_own_task_only(client):
    async def main():
        async with client.lock("a") as lease:
            assert await is_free(client, "a")
            assert not await asyncio.create_task(is_free(client, "a"))
            assert await asyncio.create_task(is_free(client, "a", owner=lease.owner))
            await asyncio.to_thread(lease.check)

    asyncio.run(main())


def test_tasks_that_use_the_blocking_client_share_nothing(sidecar):
    async def enter():
        with blocking.lock("a", wait=0), pytest.raises(sidelock.Busy):
            await asyncio.create_task(enter())

    with sidelock.Client(sidecar.socket) as blocking:
        asyncio.run(enter())


@pytest.mark.parametrize("seed", [1, 2])
def test_tasks_that_are_cancelled_at_random_never_overlap_and_leave_nothing(
    client, sidecar, redis, seed
):
    rng, inside, tokens = random.Random(seed), [], []

    async def work():
        while True:
            async with client.lock("hot") as lease:
                inside.append(lease.token)
                tokens.append(list(inside))
                try:
                    await asyncio.sleep(0)
                finally:
                    inside.pop()

    async def main():
        tasks = [asyncio.create_task(work()) for _ in range(8)]
        while len(tokens) < 500:
            at = rng.randrange(len(tasks))
            assert tasks[at].cancel(), tasks[at]
            tasks[at] = asyncio.create_task(work())
            for _ in range(rng.randrange(30)):
                await asyncio.sleep(0)
            if rng.random() < 0.3:
                await asyncio.sleep(0.001)

    # The tasks that are left are cancelled as the loop ends.
    asyncio.run(main())
    assert [each for (each,) in tokens] == sorted({each for (each,) in tokens})
    wait_until(lambda: not sidecar.status().leases and not redis.lock_keys())


def test_a_grant_that_a_cancel_overtakes_earns_no_min_hold(client, sidecar):
    async def main():
        task = asyncio.create_task(client.lock("a", min_hold=600).acquire())
        while not sidecar.status().waiting:
            await asyncio.sleep(0.005)
        rival.unlock(held)
        wait_until(lambda: sidecar.status().held)
        task.cancel()

    rival = sidecar.session()
    held = rival.acquire("a")
    asyncio.run(main())
    rival.acquire("a", wait=10)


def test_on_lost_can_cancel_the_work(client):
    async def work():
        task = asyncio.current_task()
        async with client.lock("a", on_lost=lambda loss: task.cancel()):
            await client.revoke("a")
            await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(work())
    assert asyncio.run(is_free(client, "a"))


def test_a_loop_that_was_blocked_for_longer_than_the_ttl_keeps_its_lease(world, redis):
    async def main():
        async with sidelock.AsyncClient(sidecar.socket) as client, client.lock("a") as lease:
            time.sleep(lease.valid_for + 0.1)
            lease.check()

    sidecar = world.sidecar(redis, ttl="3s")
    asyncio.run(main())


def test_a_thread_that_the_loop_waits_for_hears_of_renewals_and_losses(world, redis):
    def work(kept, revoked):
        sidecar.control.revoke("revoked")
        wait_until(lambda: not revoked.held)
        assert kept.held
        time.sleep(kept.valid_for + 0.1)
        kept.check()

    async def main():
        async with sidelock.AsyncClient(sidecar.socket) as client, client.lock("kept") as kept:
            revoked = await client.lock("revoked").acquire()
            report = asyncio.create_task(client.inspect("kept"))
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            with ThreadPoolExecutor(1) as pool:
                pool.submit(work, kept, revoked).result()
            with contextlib.suppress(sidelock.Unavailable):
                await report
            with pytest.raises(sidelock.Lost, match="revoked"):
                await revoked.release()

    sidecar = world.sidecar(redis, ttl="3s")
    asyncio.run(main(), debug=True)  # It then refuses calls from the wrong thread.


def test_on_lost_may_be_a_coroutine_function(client):
    async def main():
        heard = asyncio.Queue()
        await client.lock("a", on_lost=heard.put).acquire()
        await client.revoke("a")
        return await asyncio.wait_for(heard.get(), PATIENCE)

    assert asyncio.run(main()).reason == "revoked"


def test_a_client_moves_to_a_new_loop_but_serves_one_at_a_time(client):
    async def main():
        await lease.release()
        with pytest.raises(sidelock.Invalid, match="one event loop"):
            await asyncio.to_thread(asyncio.run, client.status())

    lease = asyncio.run(client.lock("a").acquire())
    asyncio.run(main())


def test_a_watch_that_timed_out_misses_nothing_and_its_end_spares_the_leases(client):
    async def main():
        async with client.watch("a") as states:
            assert not (await anext(states)).holders
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(states), 0.01)
            lease = await client.lock("a").acquire()
            assert (await anext(states)).holders[0].token == lease.token
        assert [state async for state in states] == []
        await lease.release()

    asyncio.run(main())
