"""The blocking client. A thread of its own takes every turn, out of reach of KeyboardInterrupt.

Under gevent that thread is a greenlet. So whatever gevent patches is looked up when it is used.
"""

import _thread
import atexit
import contextlib
import inspect
import itertools
import select
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

from sidelock._channel import MILLISECOND, NEVER, Call, Link, Watcher
from sidelock._common import BaseClient, BaseLease, BaseLock, make_question, make_request, result
from sidelock._driver import NAP_MAX, NO_SIGNAL, ChannelT, Driver, Step, clock, drivers, living
from sidelock._errors import Cancelled, Invalid, Lost, Unavailable
from sidelock._session import Session
from sidelock.v1 import locks_pb2 as pb


class ThreadDriver(Driver[ChannelT]):
    """A caller wakes the thread by ringing its bell, which is a pair of sockets."""

    _bells: tuple[socket.socket, ...] = ()

    def __init__(self, address: str, channel: ChannelT) -> None:
        super().__init__(address, channel)
        self._nap = self._rung_in_nap = 0  # naps are numbered, and 0 is awake
        self._naps = itertools.count(1)
        self._thread = 0
        self._has_ended = False
        try:
            self._bell, self._bell_pull = self._bells = socket.socketpair()
            self._bell.setblocking(False)
            self._bell_pull.setblocking(False)
            _thread.start_new_thread(self._run, ())
        except (OSError, RuntimeError) as error:
            self._has_ended = True
            raise Unavailable(f"cannot start the client: {error}") from None

    def call(self, step: Step, subject: object, undo: Step | None = None) -> Any:
        """Waits for the step's outcome. If the wait is interrupted, `undo` follows."""
        if self._thread == _thread.get_ident() or sys.is_finalizing():
            # The caller is a finalizer, and the thread that it would wait for is its own, or dead.
            self.submit(step, subject, Call())
            return None
        gate = _thread.allocate_lock()
        gate.acquire()
        call = Call(gate.release)
        try:
            self.submit(step, subject, call)
            gate.acquire()
        except BaseException:
            self.submit(undo or _nothing, subject, call)
            raise
        return call.outcome

    def look(self) -> None:
        self.call(self._look, None)

    def _look(self, _: None, call: Call) -> None:
        self._read()
        call.end()

    def _wake(self) -> None:
        nap = self._nap
        if nap and nap != self._rung_in_nap:
            # In this order, an interrupt costs at most a needless ring.
            try:  # noqa: SIM105
                self._bell_pull.send(b".", NO_SIGNAL)
            except OSError:
                pass
            self._rung_in_nap = nap
        if self._has_ended:
            self._dismiss_steps()

    def _announce(self, on_lost: Callable[[Lost], object], loss: Lost) -> None:
        with contextlib.suppress(RuntimeError):  # Python is exiting, or is out of threads.
            threading.Thread(target=on_lost, args=(loss,), daemon=True).start()

    def _run(self) -> None:
        self._thread = _thread.get_ident()
        try:
            self._serve()
        except BaseException:
            # Under gevent a signal's exception lands in any greenlet. Callers still need this one.
            _thread.start_new_thread(self._run, ())
            raise
        self._thread, self._has_ended = 0, True
        if self._pid:
            self._dismiss_steps()
        self._bell.close()

    def __del__(self) -> None:
        # No sooner, or a caller could write to a descriptor that has become somebody else's.
        for end in self._bells:
            end.close()

    def _serve(self) -> None:
        channel, bell, watched = self.channel, self._bell.fileno(), None
        while channel.link is not Link.FINISHED and self._pid:
            wanted = self._socket, bool(channel.output)
            if wanted != watched:
                poll, watched = select.poll(), wanted
                poll.register(bell, select.POLLIN)
                if self._socket:
                    poll.register(self._socket, select.POLLIN | select.POLLOUT * wanted[1])
            self._nap = next(self._naps)
            pause = 0 if self._steps else min(max(channel.due - clock(), 0), NAP_MAX)
            ready = poll.poll(None if pause and channel.due == NEVER else -(-pause // MILLISECOND))
            self._nap, should_read = 0, False
            if not self._pid:  # A greenlet lives on in a child.
                return
            for descriptor, _ in ready:
                if descriptor == bell:
                    self._bell.recv(4096)
                else:
                    should_read = True
            self._turn(should_read)


def _nothing(subject: object, call: Call) -> None:
    pass


@atexit.register
def _drain_all() -> None:
    """It does not hang up, as daemon threads may still be at work under their leases."""
    for driver in living(drivers):
        channel = None if driver.is_inherited() else driver.channel
        if isinstance(driver, ThreadDriver) and isinstance(channel, Session):
            driver.call(channel.drain, False)


class Lease(BaseLease[ThreadDriver[Session]]):
    """A lock that was granted."""

    def release(self) -> None:
        """Ends the lease, whatever it raises: Lost, NotHeld, or Unavailable if the sidecar has not
        confirmed it yet. The client then completes the release by itself."""
        if not self._let_go():
            result(self._ask(self._driver.channel.release))

    def downgrade(self) -> None:
        """Makes an exclusive lease shared, with no gap. It is shared after Unavailable too."""
        result(self._ask(self._driver.channel.downgrade))

    def _ask(self, step: Step) -> Any:
        driver = self._driver
        outcome = self._error() if driver.is_inherited() else driver.call(step, self._claim)
        return self._error() if isinstance(outcome, Cancelled) else outcome


class Lock(BaseLock):
    """What `Client.lock` returns."""

    _lease: Lease | None = None  # while its block is open

    def acquire(self) -> Lease:
        """Takes the lock until `Lease.release`. It re-enters only with an explicit `owner`."""
        return self._take(False)

    def __enter__(self) -> Lease:
        return self._take(True)

    def _take(self, is_block: bool) -> Lease:
        if self._claim.on_lost and inspect.iscoroutinefunction(self._claim.on_lost):
            raise Invalid("only an AsyncClient can run an on_lost that is `async def`")
        claim, driver = self._begin(is_block), self._client._driver()
        lease = Lease(self._client, driver, claim)
        try:
            result(driver.call(driver.channel.acquire, claim))
            lease._check_grant()
            if is_block:
                self._lease = lease
                self._enter_block()
            return lease
        except BaseException:
            self._leave_block()
            driver.submit(driver.channel.abandon, claim)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self._leave_block()
            if lease := self._lease:
                outcome = None if lease._let_go() else lease._ask(lease._driver.channel.release)
                self._lease = None
                self._judge_release(outcome, error)
        finally:
            self.__del__()

    def __del__(self) -> None:
        """An interrupt can come between a block and the first line of `__exit__`."""
        if lease := self._lease:
            self._leave_block()
            lease._driver.submit(lease._driver.channel.release, self._claim, Call())
            self._lease = None


class Watch:
    """Iterates over the states of a name: the present one, and then each change of its holders.

    An outage comes as an Unavailable in place of a state, and the watch goes on.
    """

    def __init__(self, driver: ThreadDriver[Watcher]) -> None:
        self._driver = driver

    def __iter__(self) -> "Watch":
        return self

    def __next__(self) -> pb.Lock | Unavailable:
        driver, watcher = self._driver, self._driver.channel
        state = None
        if not driver.is_inherited():
            state = driver.call(watcher.read, None, watcher.forget_reader)
        if isinstance(state, pb.Lock | Unavailable):
            return state
        self.close()
        if isinstance(state, Invalid):
            raise state
        raise StopIteration

    def close(self) -> None:
        """Ends the iteration. Any thread may call it."""
        self._driver.submit(self._driver.channel.close, None)

    __del__ = close

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Client(BaseClient[ThreadDriver[Session], Lock]):
    """One client serves all threads or greenlets. After a fork it works in the child too."""

    _lock_type = Lock

    def status(self) -> pb.StatusResponse:
        """This sidecar's leases and waiters, and the state of its Redis."""
        status: pb.StatusResponse = self._query("Status")
        while status.next_page_token:
            page = self._query("Status", page_token=status.next_page_token)
            status.leases.extend(page.leases)
            status.next_page_token = page.next_page_token
        return status

    def inspect(self, name: str) -> pb.Lock:
        """Who holds a name, anywhere in the fleet."""
        answer: pb.InspectResponse = self._query("Inspect", name=name)
        return answer.lock

    def revoke(self, name: str, if_token: int = 0) -> int:
        """Takes a lock from its holders, or from the one with that token. Returns their number."""
        return int(self._query("Revoke", name=name, if_token=if_token).revoked)

    def watch(self, name: str) -> Watch:
        """Follows a name, on a connection of its own."""
        watcher = Watcher(make_request(pb.WatchRequest, name=name))
        return Watch(self._adopt_watch(ThreadDriver(self._address, watcher)))

    def close(self) -> None:
        """Shuts down, waits up to 3 s for unconfirmed releases, and hangs up. Leases that are still
        held are lost, as if the process had died."""
        self.shutdown()
        driver = self._driver()
        driver.call(driver.channel.drain, True)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _new_driver(self, session: Session) -> ThreadDriver[Session]:
        return ThreadDriver(self._address, session)

    def _query(self, method: str, **fields: object) -> Any:
        driver = self._driver()
        return result(driver.call(driver.channel.query, make_question(method, fields)))
