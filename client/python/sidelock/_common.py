"""What the blocking client and the asyncio client share: options, owners and a lease's state."""

import asyncio
import contextvars
import itertools
import logging
import os
import sys
import threading
import weakref
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Generic, TypeVar

from google.protobuf.message import Message

from sidelock._address import Address
from sidelock._channel import NEVER, SECOND, Call, Watcher
from sidelock._claim import HELD, Claim
from sidelock._driver import FRESH_FOR, Driver, clock, living
from sidelock._errors import Error, Invalid, Lost, NotHeld, Unavailable
from sidelock._session import Session
from sidelock.v1 import locks_pb2 as pb

Seconds = float | timedelta
REQUEST_SIZE_MAX = 100_000  # above any valid request, and below the sidecar's limit
LABEL_SIZE_MAX = 256
CENTURY = 100 * 366 * 86400 * SECOND

DriverT = TypeVar("DriverT", bound=Driver[Session])
WatchT = TypeVar("WatchT", bound=Driver[Watcher])
LockT = TypeVar("LockT")
MessageT = TypeVar("MessageT", bound=Message)


def _nanos(option: str, given: Seconds) -> int:
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds >= 0:
        raise Invalid(f"{option} takes seconds or a timedelta, not below 0, and was {given!r}")
    return round(min(seconds * SECOND, CENTURY))


def make_request(kind: type[MessageT], **fields: Any) -> MessageT:
    try:
        request = kind(**fields)
    except (TypeError, ValueError) as error:
        rule = 'names, the owner and the value are text, as in lock("a", "b", wait=2)'
        raise Invalid(f"{rule}, and permits is a count: {error}") from None
    if request.ByteSize() > REQUEST_SIZE_MAX:
        raise Invalid("the request is too large: at most 64 names, each of at most 1024 bytes")
    return request


def make_question(method: str, fields: dict[str, object]) -> tuple[str, Message, type[Message]]:
    request = make_request(getattr(pb, f"{method}Request"), **fields)
    return method, request, getattr(pb, f"{method}Response")


def result(outcome: Any) -> Any:
    if isinstance(outcome, Error):
        raise outcome
    return outcome


class Owner:
    """The thread, greenlet or task that is inside one or more `with` blocks.

    A pool's thread may serve another request while a generator's block is open, and a new task
    inherits its parent's context. So a block re-enters only if both are those of the outer block.
    """

    _current: contextvars.ContextVar["Owner | None"] = contextvars.ContextVar("owner", default=None)
    _numbers = itertools.count(1)

    def __init__(self, runner: object, name: str) -> None:
        self.runner, self.name = runner, f"{name[:50]}#{next(self._numbers)}"
        self.blocks: set[Claim] = set()

    @classmethod
    def current(cls) -> "Owner":
        task = asyncio._get_running_loop() and asyncio.current_task()
        greenlet = sys.modules.get("greenlet")
        runner = task or (greenlet.getcurrent() if greenlet else threading.current_thread())
        owner = cls._current.get()
        if not (owner and owner.blocks and owner.runner is runner):
            owner = cls(runner, task.get_name() if task else threading.current_thread().name)
            cls._current.set(owner)
        return owner


class BaseClient(Generic[DriverT, LockT]):
    _lock_type: Callable[..., LockT]

    def __init__(self, address: "str | os.PathLike[str] | None" = None, label: str | None = None):
        """`address` is a socket's path or tcp://HOST:PORT; by default $SIDELOCK_SOCKET, or else the
        default socket. `label` names this process in reports. It connects at the first call."""
        self._drivers: dict[int, DriverT] = {}
        self._address, self._label = os.fspath(address or ""), label
        self._watches: weakref.WeakValueDictionary[int, Driver[Watcher]]
        self._watches = weakref.WeakValueDictionary()
        self._is_shut_down = False
        Address(self._address)

    def lock(
        self,
        *names: str,
        wait: Seconds | None = None,
        shared: bool = False,
        permits: int | None = None,
        owner: str | None = None,
        max_hold: Seconds | None = None,
        min_hold: Seconds | None = None,
        crash_delay: Seconds | None = None,
        value: str | None = None,
        once: Seconds | None = None,
        on_lost: Callable[[Lost], object] | None = None,
    ) -> LockT:
        """Describes a lock for one `with` block, or for one call of its `acquire`.

        Taking it raises Busy, Unavailable, Invalid, Cancelled or Done.

        names        all are taken, or none
        wait         0 tries once, and None waits for ever
        shared       overlaps with other shared holders
        permits      admits this many holders
        owner        who may re-enter; in a block, the thread or task unless given; "" is nobody
        max_hold     the lease ends this long after the grant
        min_hold     the lock stays closed this long after the grant, even if released
        crash_delay  the lock stays closed this long if the process dies
        value        up to 1 KiB that reports show with the holder
        once         the job is to succeed once within this long of its start: see `mark_done`
        on_lost      is called if the lease is lost, on a new thread or on the event loop
        """
        if on_lost is not None and not callable(on_lost):
            raise Invalid("on_lost takes a function, which is given the Lost")
        request = make_request(
            pb.AcquireRequest, names=names, permits=permits, owner=owner, value=value
        )
        if shared or permits is not None:
            request.mode = pb.MODE_SHARED if shared else pb.MODE_PERMITS
        if not (max_hold is min_hold is crash_delay is once is None):
            times = {"max_hold": max_hold, "min_hold": min_hold, "crash_delay": crash_delay}
            for option, given in (times | {"once": once}).items():
                if given is not None:
                    getattr(request, option).FromNanoseconds(_nanos(option, given))
        patience = CENTURY if wait is None else _nanos("wait", wait)
        return self._lock_type(self, Claim(request, names, on_lost), patience, owner is not None)

    def shutdown(self) -> None:
        """Ends all waits, present and future, with Cancelled, and all watches. Leases stay held.

        It never blocks, and is safe in a signal handler."""
        self._is_shut_down = True
        driver = self._driver()
        driver.submit(driver.channel.shut_down, None)
        for watch in living(self._watches):
            watch.submit(watch.channel.close, None)

    def __del__(self) -> None:
        for driver in self._drivers.values():
            driver.submit(driver.channel.retire, None)

    def _adopt_watch(self, watch: WatchT) -> WatchT:
        self._watches[id(watch)] = watch
        if self._is_shut_down:
            watch.submit(watch.channel.close, None)
        return watch

    def _new_driver(self, session: Session) -> DriverT:
        raise NotImplementedError

    def _driver(self) -> DriverT:
        """This process's. It is made late, as gunicorn has gevent patch a worker after its fork."""
        pid = os.getpid()
        driver = self._drivers.get(pid)
        if driver and not driver.is_inherited():
            return driver
        if driver:
            self._drivers.pop(pid, None)
        label = self._label or f"{_program()[:50]}[{pid}]"
        label = label.encode(errors="replace")[:LABEL_SIZE_MAX].decode(errors="ignore")
        new = self._new_driver(Session(label))
        if (driver := self._drivers.setdefault(pid, new)) is not new:
            new.submit(new.channel.retire, None)
        return driver


def _program() -> str:
    folder, name = os.path.split(sys.argv[0] if sys.argv else "")
    if name == "__main__.py":
        return os.path.basename(folder)
    return "python" if name in ("", "-", "-c", "-m") else name


class BaseLock:
    _owner: Owner | None = None
    _is_used = False

    def __init__(self, client: Any, claim: Claim, wait: int, has_owner: bool) -> None:
        self._client, self._claim, self._wait, self._has_owner = client, claim, wait, has_owner

    def _begin(self, is_block: bool) -> Claim:
        if self._is_used:
            raise Invalid("a lock object serves once; call client.lock() each time")
        self._is_used, claim = True, self._claim
        claim.wait_ends_at = NEVER if self._wait == CENTURY else clock() + self._wait
        if is_block and not self._has_owner:
            self._owner = Owner.current()
            claim.request.owner = claim.owner = self._owner.name
        return claim

    def _enter_block(self) -> None:
        if self._owner:
            self._owner.blocks.add(self._claim)

    def _leave_block(self) -> None:
        if self._owner:
            self._owner.blocks.discard(self._claim)
            if not self._owner.blocks:
                self._owner.runner = None  # A task's context must not keep the task alive.

    @staticmethod
    def _judge_release(outcome: Error | None, error: BaseException | None) -> None:
        """A block fails for a loss alone, and never hides its own exception."""
        if isinstance(outcome, Lost) and not error:
            raise outcome
        if isinstance(outcome, Unavailable):
            logging.getLogger("sidelock").warning("a release is not confirmed yet: %s", outcome)


class BaseLease(Generic[DriverT]):
    """Any thread may use these members, and none of them waits for the sidecar."""

    def __init__(self, client: object, driver: DriverT, claim: Claim) -> None:
        self._client, self._driver, self._claim = client, driver, claim

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {list(self._claim.names)}, token {self.token}>"

    @property
    def token(self) -> int:
        """The fencing token: above that of every earlier conflicting grant."""
        return self._claim.token

    @property
    def owner(self) -> str:
        """Give it as `owner` to re-enter from another thread or task."""
        return self._claim.owner

    @property
    def valid_for(self) -> float:
        """The seconds for which it stays held with no further renewal; 0 if it is not held."""
        driver, claim = self._driver, self._claim
        if claim.state is not HELD or claim.is_let_go or driver.is_inherited():
            return 0
        if clock() >= min(claim.deadline(), driver.read_at + FRESH_FOR):
            driver.look()
        now = clock()
        if (left := claim.deadline() - now) <= 0:
            claim.was_seen_lapsed = True
        return left / SECOND if left > 0 and claim.state is HELD else 0

    @property
    def held(self) -> bool:
        """Once false, it stays false."""
        return self.valid_for > 0

    def check(self) -> None:
        """Raises Lost or NotHeld unless the lease is held."""
        if not self.held:
            raise self._error()

    def mark_done(self) -> None:
        """Notes that the job of a lock with `once` has succeeded. The release tells the fleet."""
        if not self._claim.request.HasField("once"):
            raise Invalid("only a lock with `once` has a job to mark as done")
        self.check()
        self._claim.has_succeeded = True

    def _let_go(self) -> bool:
        """Releases without waiting if the lock goes to another caller in this process. That saves a
        wake-up, and puts this caller's next request in the same write."""
        driver, claim = self._driver, self._claim
        if not claim.offer or claim.is_let_go or not driver.channel.heir_of(claim, clock()):
            return False
        driver.submit(driver.channel.release, claim, Call())
        claim.is_let_go = True
        return not driver.is_inherited()

    def _error(self) -> Error:
        if self._driver.is_inherited():
            return NotHeld("the lease belongs to the process that forked this one")
        return self._claim.error(clock())

    def _check_grant(self) -> None:
        """A caller that comes late to its grant must not begin its work."""
        claim = self._claim
        if claim.state is not HELD or (claim.deadline() <= clock() and not self.held):
            raise Unavailable("the lock was granted, but lost before its caller woke; ask again")
