"""Carries a Channel over a socket that never blocks. Subclasses say when and where it runs.

Callers only add steps to a queue, so they need no mutex, and may come from a signal handler or
from the garbage collector. One turn takes all the steps that have gathered, in one write.
"""

import contextlib
import functools
import os
import socket
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from sidelock._address import Address
from sidelock._channel import MILLISECOND, NEVER, NOBODY, SECOND, SIDECAR_GONE, Call, Channel, Link
from sidelock._errors import Cancelled, Invalid, Lost, Unavailable
from sidelock._session import Session

READ_SIZE, READS_PER_TURN = 1 << 16, 64
FRESH_FOR = 5 * MILLISECOND  # how old the last look at the socket may be for an answer on a lease
NAP_MAX = 250 * MILLISECOND  # while anything is due, as timers stand still in a suspend
NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)
INTERRUPTED = "an exception interrupted the client's own work"

# The clock must count through a suspend. On macOS, which has no CLOCK_BOOTTIME, the other one does.
clock = functools.partial(
    time.clock_gettime_ns, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
)

Step = Callable[[Any, Call], None]
T = TypeVar("T")
ChannelT = TypeVar("ChannelT", bound=Channel)


class Driver(Generic[ChannelT]):
    def __init__(self, address: str, channel: ChannelT) -> None:
        self.channel = channel
        self.read_at = 0
        self._address = address
        self._pid = os.getpid()
        self._socket: socket.socket | None = None
        self._dials = 0
        self._steps: deque[tuple[Step, Any, Call]] = deque()
        drivers[id(self)] = self

    def is_inherited(self) -> bool:
        # Servers that fork in C may not run Python's hooks.
        if self._pid != os.getpid():
            self.disown()
        return not self._pid

    def disown(self) -> None:
        """In a child, whose copy of the socket would keep the locks of a dead parent."""
        was_ours, self._pid = self._pid, 0
        if was_ours and self._socket:
            # gevent's loop lives on here, and aborts if a descriptor that it watches is closed.
            dead_end, other_end = os.pipe()
            os.dup2(dead_end, self._socket.fileno(), inheritable=False)
            os.close(dead_end)
            os.close(other_end)

    def submit(self, step: Step, subject: object, call: Call = NOBODY) -> None:
        if not self.is_inherited():
            self._steps.append((step, subject, call))
            self._wake()

    def look(self) -> None:
        """Reads what has arrived. Safe on any thread."""
        raise NotImplementedError

    def _wake(self) -> None:
        """Makes a turn follow. Safe on any thread."""
        raise NotImplementedError

    def _announce(self, on_lost: Callable[[Lost], object], loss: Lost) -> None:
        raise NotImplementedError

    def _replace_socket(self, new: socket.socket | None) -> None:
        old, self._socket = self._socket, new
        if old:
            old.close()

    def _turn(self, should_read: bool) -> None:
        channel, call = self.channel, NOBODY
        try:
            channel.now = began_at = clock()
            # A process that was paused finds its heartbeats waiting, so they come before the clock.
            if should_read or began_at >= channel.due:
                self._read()
            while self._steps:
                step, subject, call = self._steps.popleft()
                step(subject, call)
            if began_at >= channel.due:
                # A sweep of many leases must not use up the time that these requests have.
                if self._dials == channel.dials:
                    self._write()
                channel.expire()
            if self._dials != channel.dials:
                self._connect()
            self._write()
        except BaseException:
            call.end(Unavailable(INTERRUPTED))
            channel.distrust(INTERRUPTED)
            raise
        finally:
            if self._socket and channel.link in (Link.CLOSED, Link.FINISHED):
                self._replace_socket(None)
        while isinstance(channel, Session) and channel.losses:
            claim = channel.losses.popleft()
            if claim.on_lost:
                self._announce(claim.on_lost, claim.lost(clock()))

    def _dismiss_steps(self) -> None:
        """The channel is finished, so no turn will come. Safe on any thread."""
        with contextlib.suppress(IndexError):
            while True:
                self._steps.popleft()[2].end(Cancelled("the client is closed"))

    def _read(self) -> None:
        channel, began_at = self.channel, self.channel.now
        for _ in range(READS_PER_TURN if self._socket else 0):
            assert self._socket
            try:
                data = self._socket.recv(READ_SIZE)
            except BlockingIOError:
                break
            except OSError:
                data = b""
            channel.now = clock()
            if data:
                channel.receive(data)
            elif channel.link is not Link.CLOSED:
                channel.disconnect(SIDECAR_GONE)
            if len(data) < READ_SIZE:
                break
        self.read_at = began_at  # No sooner, as other threads then trust what they see.

    def _write(self) -> None:
        output = self.channel.output
        if output and self._socket:
            try:
                del output[: self._socket.send(output, NO_SIGNAL)]
            except BlockingIOError:
                pass
            except OSError:
                output.clear()  # Reading will find the end, after all that came before it.

    def _connect(self) -> None:
        self._dials = self.channel.dials
        self._replace_socket(None)
        try:
            # A child that is forked in between gets a socket that it does not know of.
            while not self._socket:
                forks = len(_forks_begun), _forks_ended
                self._replace_socket(Address(self._address).connect())
                if forks != (0, _forks_ended) or _forks_begun:
                    self._replace_socket(None)
        except (OSError, Invalid) as error:
            # A socket may be forbidden for a moment while a sidecar starts.
            is_hopeless = isinstance(error, PermissionError | Invalid)
            self.channel.disconnect(error.args[0], SECOND if is_hopeless else NEVER)


drivers: weakref.WeakValueDictionary[int, Driver[Any]] = weakref.WeakValueDictionary()
_forks_begun: list[None] = []
_forks_ended = 0


def living(table: weakref.WeakValueDictionary[int, T]) -> list[T]:
    """Iterating would fail if another thread added to the table meanwhile."""
    return [value for reference in table.valuerefs() if (value := reference())]


def _after_fork() -> None:
    global _forks_ended
    _forks_ended += 1
    del _forks_begun[-1:]


def _in_child() -> None:
    _forks_begun.clear()
    for driver in living(drivers):
        driver.disown()


os.register_at_fork(
    before=lambda: _forks_begun.append(None), after_in_parent=_after_fork, after_in_child=_in_child
)
