"""The asyncio client. The event loop takes every turn, so it needs no thread."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Callable
from typing import Any

from sidelock._channel import NEVER, SECOND, Call, Link, Watcher
from sidelock._common import BaseClient, BaseLease, BaseLock, make_question, make_request, result
from sidelock._driver import INTERRUPTED, NAP_MAX, ChannelT, Driver, Step, clock
from sidelock._errors import Cancelled, Invalid, Lost, Unavailable
from sidelock._session import Session
from sidelock.v1 import locks_pb2 as pb

# So many requests go out at once, so that Redis answers them while the other tasks make theirs.
STEPS_PER_TURN = 16


class LoopDriver(Driver[ChannelT]):
    """It moves to the loop of its latest caller, so a client outlives `asyncio.run`."""

    _loop: asyncio.AbstractEventLoop | None = None
    _timer: asyncio.TimerHandle | None = None
    _timer_due = NEVER
    _is_turn_coming = _is_in_turn = _awaits_room = False

    def __init__(self, address: str, channel: ChannelT) -> None:
        super().__init__(address, channel)
        self._mutex = threading.RLock()  # between a turn and another thread's look
        self._callbacks: set[asyncio.Task[object]] = set()  # A loop holds its tasks weakly.

    async def call(self, step: Step, subject: object, undo: Step | None = None) -> Any:
        """Waits for the step's outcome. If the wait is cancelled, `undo` follows."""
        loop = asyncio.get_running_loop()
        if loop is not self._loop:
            self._move_to(loop)
        future = loop.create_future()

        def wake() -> None:
            if asyncio._get_running_loop() is not loop:
                with contextlib.suppress(RuntimeError):  # The loop is closed.
                    loop.call_soon_threadsafe(wake)
            elif not future.done():
                future.set_result(None)

        call = Call(wake)
        self.submit(step, subject, call)
        try:
            if len(self._steps) >= STEPS_PER_TURN:
                self._run(False)
            await future
        except BaseException:
            if undo:
                self.submit(undo, subject, call)
            raise
        return call.outcome

    def look(self) -> None:
        if self._loop and asyncio._get_running_loop() is self._loop:
            self._run(True)
            return
        # The loop may be blocked, even by waiting for this thread. It does the rest when it can.
        with self._mutex:
            if self._is_in_turn:
                return
            try:
                self._is_in_turn, self.channel.now = True, clock()
                self._read()
            except BaseException:
                self.channel.distrust(INTERRUPTED)
                raise
            finally:
                self._is_in_turn = False
                self._wake()

    def _move_to(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._loop and self._loop.is_running():
            raise Invalid("an AsyncClient serves one event loop at a time; make one for each")
        self._stop_listening()
        self._set_timer(NEVER)
        self._loop, self._is_turn_coming = loop, False
        if self._socket:
            loop.add_reader(self._socket, self._run, True)
            loop.call_soon(self._run, True)

    def _wake(self) -> None:
        if (loop := self._loop) and not self._is_turn_coming:
            self._is_turn_coming = True
            # Outside a task this may be a signal handler, while the loop sleeps.
            if asyncio._get_running_loop() is loop and asyncio.current_task(loop):
                loop.call_soon(self._run, False)
            else:
                with contextlib.suppress(RuntimeError):  # The loop is closed.
                    loop.call_soon_threadsafe(self._run, False)

    def _announce(self, on_lost: Callable[[Lost], object], loss: Lost) -> None:
        def tell() -> None:
            if asyncio.iscoroutine(result := on_lost(loss)):
                self._callbacks.add(task := asyncio.create_task(result))
                task.add_done_callback(self._callbacks.discard)

        asyncio.get_running_loop().call_soon(tell)

    def _run(self, should_read: bool) -> None:
        if not should_read:
            self._is_turn_coming = False
        if self._pid:
            with self._mutex:
                if not self._is_in_turn:
                    self._take_turn(should_read)

    def _take_turn(self, should_read: bool) -> None:
        channel = self.channel
        if channel.link is Link.FINISHED:
            self._dismiss_steps()
            return
        try:
            self._is_in_turn = True
            self._turn(should_read)
        finally:
            self._is_in_turn = False
            if channel.due < self._timer_due:
                self._set_timer(channel.due)
            if self._socket and self._loop and self._awaits_room != bool(channel.output):
                self._awaits_room = not self._awaits_room
                if self._awaits_room:
                    self._loop.add_writer(self._socket, self._run, True)
                else:
                    self._loop.remove_writer(self._socket)

    def _set_timer(self, due: int) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_due = None, due
        if self._loop and due < NEVER:
            self._timer = self._loop.call_later(min(due - clock(), NAP_MAX) / SECOND, self._ring)

    def _ring(self) -> None:
        self._set_timer(NEVER)
        self._run(True)

    def _stop_listening(self) -> None:
        if self._socket and self._loop and not self._loop.is_closed():
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
        self._awaits_room = False

    def _replace_socket(self, new: socket.socket | None) -> None:
        self._stop_listening()
        super()._replace_socket(new)
        if new and self._loop:
            self._loop.add_reader(new, self._run, True)


class AsyncLease(BaseLease[LoopDriver[Session]]):
    """A lock that was granted."""

    async def release(self) -> None:
        """As `Lease.release`. Once begun, it takes effect even if the task is cancelled."""
        if not self._let_go():
            result(await self._ask(self._driver.channel.release))

    async def downgrade(self) -> None:
        """As `Lease.downgrade`."""
        result(await self._ask(self._driver.channel.downgrade))

    async def _ask(self, step: Step) -> Any:
        driver = self._driver
        outcome = self._error() if driver.is_inherited() else await driver.call(step, self._claim)
        return self._error() if isinstance(outcome, Cancelled) else outcome


class AsyncLock(BaseLock):
    """What `AsyncClient.lock` returns."""

    async def acquire(self) -> AsyncLease:
        """As `Lock.acquire`."""
        return await self._take(False)

    async def __aenter__(self) -> AsyncLease:
        self._lease = await self._take(True)
        self._enter_block()
        return self._lease

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leave_block()
        driver = self._lease._driver
        if isinstance(error, GeneratorExit):  # A coroutine that is being closed may not wait.
            driver.submit(driver.channel.release, self._claim, Call())
        elif not self._lease._let_go():
            self._judge_release(await self._lease._ask(driver.channel.release), error)

    async def _take(self, is_block: bool) -> AsyncLease:
        claim, driver = self._begin(is_block), self._client._driver()
        lease = AsyncLease(self._client, driver, claim)
        try:
            result(await driver.call(driver.channel.acquire, claim))
            lease._check_grant()
        except BaseException:
            driver.submit(driver.channel.abandon, claim)
            raise
        return lease


class AsyncWatch:
    """As `Watch`, for `async for`."""

    def __init__(self, driver: LoopDriver[Watcher]) -> None:
        self._driver = driver

    def __aiter__(self) -> "AsyncWatch":
        return self

    async def __anext__(self) -> pb.Lock | Unavailable:
        driver, watcher = self._driver, self._driver.channel
        state = None
        if not driver.is_inherited():
            state = await driver.call(watcher.read, None, watcher.forget_reader)
        if isinstance(state, pb.Lock | Unavailable):
            return state
        self.close()
        if isinstance(state, Invalid):
            raise state
        raise StopAsyncIteration

    def close(self) -> None:
        """Ends the iteration."""
        self._driver.submit(self._driver.channel.close, None)

    __del__ = close

    async def __aenter__(self) -> "AsyncWatch":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient[LoopDriver[Session], AsyncLock]):
    """As `Client`, for all the tasks of one event loop at a time."""

    _lock_type = AsyncLock

    async def status(self) -> pb.StatusResponse:
        """As `Client.status`."""
        status: pb.StatusResponse = await self._query("Status")
        while status.next_page_token:
            page = await self._query("Status", page_token=status.next_page_token)
            status.leases.extend(page.leases)
            status.next_page_token = page.next_page_token
        return status

    async def inspect(self, name: str) -> pb.Lock:
        """As `Client.inspect`."""
        answer: pb.InspectResponse = await self._query("Inspect", name=name)
        return answer.lock

    async def revoke(self, name: str, if_token: int = 0) -> int:
        """As `Client.revoke`."""
        return int((await self._query("Revoke", name=name, if_token=if_token)).revoked)

    def watch(self, name: str) -> AsyncWatch:
        """As `Client.watch`."""
        watcher = Watcher(make_request(pb.WatchRequest, name=name))
        return AsyncWatch(self._adopt_watch(LoopDriver(self._address, watcher)))

    async def close(self) -> None:
        """As `Client.close`."""
        self.shutdown()
        driver = self._driver()
        await driver.call(driver.channel.drain, True)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _new_driver(self, session: Session) -> LoopDriver[Session]:
        return LoopDriver(self._address, session)

    async def _query(self, method: str, **fields: object) -> Any:
        driver = self._driver()
        return result(await driver.call(driver.channel.query, make_question(method, fields)))
