"""A ttrpc conversation that goes on across connections. No I/O; times are in nanoseconds."""

import enum
import struct
from collections import deque
from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError, Message

from sidelock._errors import Cancelled, Error, Invalid, Unavailable
from sidelock.v1 import locks_pb2 as pb
from sidelock.v1.ttrpc_pb2 import Request, Response, Status

MILLISECOND, SECOND, NEVER = 10**6, 10**9, 2**63
BACK_OFF_MIN, BACK_OFF_MAX = 5 * MILLISECOND, 250 * MILLISECOND
FRAME_SIZE_MAX = 4 << 20
WATCHED_STATES_MAX = 100
FIRST_STREAM = 1
CANCELLED, INVALID_ARGUMENT, NOT_FOUND, FAILED_PRECONDITION, ABORTED = 1, 3, 5, 9, 10
SIDECAR_GONE = "the sidecar closed the connection; it may be restarting"

_HEADER = struct.Struct(">IIBB")  # size, stream, type, flags
_REQUEST, _RESPONSE, _DATA = 1, 2, 3
_REMOTE_CLOSED, _NO_DATA = 1, 4


class Call:
    """A caller that waits. Its outcome is an Error, a message or None.

    An outcome that is known early may be set before the end, and then stands.
    """

    __slots__ = ("_wake", "give_up_at", "outcome")

    def __init__(self, wake: Callable[[], object] | None = None) -> None:
        self._wake = wake
        self.give_up_at = NEVER
        self.outcome: Any = None

    def end(self, outcome: object = None) -> None:
        if wake := self._wake:
            if self.outcome is None:
                self.outcome = outcome
            self._wake = None
            wake()


NOBODY = Call()


def refusal(status: Status) -> Error:
    kind = {INVALID_ARGUMENT: Invalid, CANCELLED: Cancelled}.get(status.code, Unavailable)
    return kind(status.message.decode(errors="replace") or SIDECAR_GONE)


class Link(enum.Enum):
    CLOSED = enum.auto()
    OPENING = enum.auto()
    OPEN = enum.auto()
    DISTRUSTED = enum.auto()  # it stays connected, as hanging up would free its locks
    FINISHED = enum.auto()


class Channel:
    """One stream that lasts as long as a connection, and any calls beside it.

    Its driver sets `now`, makes a new connection whenever `dials` has risen, writes `output` to
    it, and calls `expire` at `due`. It hangs up when the link is CLOSED or FINISHED.
    """

    def __init__(self, method: str, request: Message) -> None:
        self.now = self.dials = 0
        self.due = NEVER
        self.output = bytearray()
        self.link = Link.CLOSED
        self._opening = method, request
        self._input = b""
        self._fault = SIDECAR_GONE
        self._dialled_at = self._retry_at = 0
        self._back_off = BACK_OFF_MIN
        self._hopeless_at = NEVER
        self._rest_until = 0  # `expire` is not due again before this

    def receive(self, data: bytes) -> None:
        data, start = self._input + data, 0
        try:
            while self.link in (Link.OPEN, Link.OPENING) and len(data) >= start + _HEADER.size:
                size, stream, kind, flags = _HEADER.unpack_from(data, start)
                if size > FRAME_SIZE_MAX:
                    raise DecodeError
                if (end := start + _HEADER.size + size) > len(data):
                    break
                body, start = data[end - size : end], end
                if kind == _RESPONSE:
                    self._hear_response(stream, Response.FromString(body))
                elif kind == _DATA and stream == FIRST_STREAM:
                    if not flags & _NO_DATA:
                        self._hear_event(body)
                    elif flags & _REMOTE_CLOSED:
                        self.disconnect(SIDECAR_GONE)
        except (DecodeError, UnicodeDecodeError):
            self.distrust("the sidecar sent a malformed frame")
        self._input = data[start:] if self.link in (Link.OPEN, Link.OPENING) else b""

    def disconnect(self, cause: str, hopeless_in: int = NEVER) -> None:
        """For a cause that waiting will not mend, waits end once it has lasted `hopeless_in`."""
        self.link, self._fault = Link.CLOSED, cause
        self._retry_at = self.now + self._back_off
        self._back_off = min(2 * self._back_off, BACK_OFF_MAX)
        is_hopeless = hopeless_in != NEVER
        self._hopeless_at = min(self._hopeless_at, self.now + hopeless_in) if is_hopeless else NEVER
        self._remind(self.now)

    def distrust(self, cause: str) -> None:
        self.disconnect(cause)

    def expire(self) -> None:
        raise NotImplementedError

    def _hear_event(self, body: bytes) -> None:
        raise NotImplementedError

    def _hear_response(self, stream: int, response: Response) -> None:
        if stream == FIRST_STREAM:
            is_invalid = response.status.code == INVALID_ARGUMENT
            self.disconnect(refusal(response.status).args[0], 0 if is_invalid else NEVER)

    def _remind(self, moment: int) -> None:
        if moment < self.due:
            self.due = min(self.due, max(moment, self._rest_until))

    def _is_due(self, moment: int) -> bool:
        """If it is not, `expire` runs again when it is."""
        if moment > self.now:
            self._remind(moment)
        return moment <= self.now

    def _dial(self) -> None:
        if self.link is Link.CLOSED:
            self.link, self._input, self._dialled_at = Link.OPENING, b"", self.now
            self.dials += 1
            self.output.clear()
            self._write(FIRST_STREAM, *self._opening, _REMOTE_CLOSED)

    def _trust(self) -> None:
        self.link, self._back_off, self._hopeless_at = Link.OPEN, BACK_OFF_MIN, NEVER

    def _write(self, stream: int, method: str, request: Message, flags: int = 0) -> None:
        payload = request.SerializeToString()
        body = Request(service="sidelock.v1.Locks", method=method, payload=payload)
        data = body.SerializeToString()
        self.output += _HEADER.pack(len(data), stream, _REQUEST, flags) + data


class Watcher(Channel):
    """Follows one name. It has a connection to itself, as only hanging up ends a ttrpc stream."""

    def __init__(self, request: pb.WatchRequest) -> None:
        super().__init__("Watch", request)
        self._states: deque[pb.Lock | Error] = deque(maxlen=WATCHED_STATES_MAX)
        self._reader = NOBODY
        self._is_in_outage = False
        self.due = 0

    def read(self, _: None, call: Call) -> None:
        """Gives the next state, or None once the watch is closed."""
        if self._states or self.link is Link.FINISHED:
            call.end(self._states.popleft() if self._states else None)
        else:
            self._reader = call

    def forget_reader(self, _: None, call: Call) -> None:
        """The reader of `call` was interrupted, so what it was given is for the next one."""
        self._reader = NOBODY
        if call.outcome is not None and self.link is not Link.FINISHED:
            self._states.appendleft(call.outcome)

    def close(self, _: None, call: Call) -> None:
        self.link = Link.FINISHED
        self._states.clear()
        self._reader.end()
        call.end()

    def expire(self) -> None:
        self.due = NEVER
        if self.link is Link.CLOSED and self._is_due(self._retry_at):
            self._dial()

    def disconnect(self, cause: str, hopeless_in: int = NEVER) -> None:
        super().disconnect(cause, hopeless_in)
        self._tell(Invalid(cause) if hopeless_in == 0 else Unavailable(cause))

    def _hear_event(self, body: bytes) -> None:
        event = pb.WatchResponse.FromString(body)
        self._trust()
        if kind := event.WhichOneof("event"):
            self._tell(event.lock if kind == "lock" else Unavailable(event.unavailable))

    def _tell(self, state: pb.Lock | Error) -> None:
        was_in_outage, self._is_in_outage = self._is_in_outage, isinstance(state, Unavailable)
        if not (was_in_outage and self._is_in_outage):
            self._states.append(state)
            if self._reader is not NOBODY:
                reader, self._reader = self._reader, NOBODY
                reader.end(self._states.popleft())
