"""Holds a Sidelock lock for the length of a `with` block.

python3 -m grpc_tools.protoc -I../../../proto --python_out=. --grpc_python_out=. \
    sidelock/v1/locks.proto
python3 hold.py '{"names": ["stock:42"], "wait": "2s"}' 10
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator

import grpc
from google.protobuf import json_format  # type: ignore[import]
from sidelock.v1 import locks_pb2 as pb
from sidelock.v1.locks_pb2_grpc import LocksStub

ANSWER_SECONDS = 3  # The sidecar gives Redis one second; later than this, it is silent.


class BusyError(Exception):
    """Somebody else held the lock for the whole wait."""


class LostError(Exception):
    """The lease is over. Stop now: somebody else may soon hold the lock."""


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Lease:
    """A held lock. Give `token` to whatever you write to, and check() between steps."""

    def __init__(self, lease: pb.Lease, events: Iterator[pb.HoldResponse], asked_at: float) -> None:
        self.token: int = lease.token
        # The most that the sidecar's clock can lead ours by, as it may in another time namespace.
        self._lead: float = (lease.asked_at_boottime_nanos / 1e9 or asked_at) - asked_at
        self._until = self._hear(lease.validity)
        self._limit = self._hear(lease.limit) if lease.HasField("limit") else float("inf")
        self._lost = ""
        self._changed = threading.Condition()
        threading.Thread(target=self._follow, args=(events,), daemon=True).start()

    def check(self) -> None:
        """Raises LostError unless the lease is valid now."""
        self.sleep(0)

    def sleep(self, seconds: float) -> None:
        """As time.sleep, but raises LostError the moment the lease ends."""
        end = _now() + seconds
        with self._changed:
            while (left := self._left()) > 0 and not self._lost:
                if _now() >= end:
                    return
                self._changed.wait(min(left, end - _now()))
            self.end("it ran out: the sidecar is silent, or max_hold is reached")
            raise LostError(self._lost)

    def end(self, reason: str) -> None:
        """Makes check() and sleep() raise from now on, in every thread."""
        with self._changed:
            self._lost = self._lost or reason
            self._changed.notify_all()

    def _hear(self, validity: pb.Validity) -> float:
        """Its deadline on the sidecar's clock. Only here does version 0.1 show its lead."""
        until: float = validity.held_until_boottime_nanos / 1e9
        sent_at = until - validity.held_for.ToNanoseconds() / 1e9
        self._lead = max(self._lead, sent_at - _now())
        return until

    def _left(self) -> float:
        return min(self._until, self._limit) - self._lead - _now()

    def _follow(self, events: Iterator[pb.HoldResponse]) -> None:
        # One stream keeps its order, so every heartbeat covers the lease, whatever its number.
        with contextlib.suppress(grpc.RpcError):
            for event in events:
                if event.HasField("lost"):
                    self.end(event.lost.message)
                with self._changed:
                    self._until = max(self._until, self._hear(event.heartbeat.validity))
                    self._changed.notify_all()
        self.end("the sidecar ended the stream")


@contextlib.contextmanager
def hold(locks: LocksStub, request: pb.HoldRequest) -> Iterator[Lease]:
    """Without the lock: BusyError, TimeoutError or grpc.RpcError. If it did not last: LostError."""
    asked_at = _now()
    events = locks.Hold(request)  # No timeout: it would free the lock in mid-work.
    try:
        held = _await_grant(events, request)
        lease = Lease(held.lease, events, asked_at)
        try:
            lease.check()  # The process may have been paused since the grant.
            yield lease
            lease.check()
        finally:
            lease.end("it was given back")
        # If this fails the work was still done under the lock, and cancelling frees it too.
        with contextlib.suppress(grpc.RpcError):
            release = pb.ReleaseRequest(session_id=held.session_id, lease_id=held.lease.lease_id)
            if locks.Release(release, timeout=ANSWER_SECONDS).result == pb.RELEASE_RESULT_LOST:
                raise LostError("it had lapsed before its release")
    finally:
        events.cancel()  # Only now that the work has stopped, because this frees the lock.


def _await_grant(events: grpc.Call, request: pb.HoldRequest) -> pb.Held:
    give_up = threading.Timer(request.wait.ToNanoseconds() / 1e9 + ANSWER_SECONDS, events.cancel)
    if request.HasField("wait"):
        give_up.start()
    try:
        event = next(events)
    except grpc.RpcError:
        if not events.cancelled():
            raise
    finally:
        give_up.cancel()
        if give_up.is_alive():
            give_up.join()  # It may be cancelling just as the grant arrives.
    if events.cancelled():
        raise TimeoutError("the sidecar is silent")
    if event.HasField("busy"):
        raise BusyError(f"{event.busy.name} is held by {event.busy.holder}")
    return event.held


def main(request: str, seconds: str) -> int:
    socket = os.environ.get("SIDELOCK_SOCKET", "/run/sidelock/sidelock.sock")
    try:
        with (
            grpc.insecure_channel(f"unix:{socket}") as channel,
            hold(LocksStub(channel), json_format.Parse(request, pb.HoldRequest())) as lease,
        ):
            print(f"holding, with token {lease.token}", flush=True)
            lease.sleep(float(seconds))  # Your work goes here.
    except BusyError as error:
        print(f"busy: {error}")
        return 75
    except LostError as error:
        print(f"lost: {error}")
        return 74
    except grpc.RpcError as error:
        print(f"failed: {error.code().name}: {error.details()}")
        return 69
    except TimeoutError as error:
        print(f"failed: {error}")
        return 69
    print("released")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
