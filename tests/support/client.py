"""The calls of sidelock.v1.Locks. Fields are keywords, as in locks.proto; durations are seconds."""

import contextlib
import itertools
import re

import pytest

from support.api import make_request, pb, seconds
from support.transport import TRANSPORTS, RpcError
from support.waiting import PATIENCE, now, wait_until


class BusyError(Exception):
    """An Acquire was answered with `busy`."""

    def __init__(self, busy):
        super().__init__(f"{busy.name!r} is held by {busy.holder!r}")
        self.busy = busy


class DoneError(Exception):
    """An Acquire was answered with `done`."""

    def __init__(self, done):
        super().__init__(f"{done.name!r} was done by {done.holder!r}")
        self.done = done


@contextlib.contextmanager
def refused(code, pattern=""):
    """Expects an RpcError with this code, and a message that matches in any letter case."""
    with pytest.raises(RpcError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert re.search(pattern, caught.value.message, re.IGNORECASE), caught.value


class Client:
    """One connection."""

    def __init__(self, path, transport="ttrpc"):
        self.transport = TRANSPORTS[transport](path)

    def start(self, method, deadline=None, **fields):
        """Any call, in the background: a transport.Call."""
        return self.transport.start(method, make_request(method, **fields), deadline)

    def call(self, method, **fields):
        return self.start(method, **fields).result()

    def status(self, **fields):
        return self.call("Status", **fields)

    def inspect(self, name):
        return self.call("Inspect", name=name).lock

    def pages(self, method, **fields):
        """Each page of Status or List."""
        token = ""
        while True:
            page = self.call(method, page_token=token, **fields)
            yield page
            if not (token := page.next_page_token):
                return

    def list(self, **fields):
        """The locks of all pages, by name."""
        return {lock.name: lock for page in self.pages("List", **fields) for lock in page.locks}

    def revoke(self, name, **fields):
        return self.call("Revoke", name=name, **fields).revoked

    def watch(self, name):
        return self.start("Watch", name=name)

    def hold(self, *names, **fields):
        return self.start("Hold", names=names, **fields)

    def close(self):
        """Hangs up."""
        self.transport.close()


class Acquiring:
    """An Acquire in the background."""

    def __init__(self, call, lease_id):
        self.call = call
        self.lease_id = lease_id

    @property
    def done(self):
        return self.call.done

    def result(self, timeout=PATIENCE):
        """The pb.Lease. Raises BusyError, DoneError or RpcError."""
        response = self.call.result(timeout)
        if response.HasField("busy"):
            raise BusyError(response.busy)
        if response.HasField("done"):
            raise DoneError(response.done)
        assert response.HasField("lease")
        return response.lease

    def skipped(self):
        """The pb.Done of a job that must have succeeded already."""
        with pytest.raises(DoneError) as caught:
            self.result()
        return caught.value.done


class Session(Client):
    """A connection with one open session. `events` is its stream."""

    def __init__(self, path, transport="ttrpc", client="test"):
        super().__init__(path, transport)
        self.events = self.start("OpenSession", client=client)
        opened = self.events.event("opened")
        self.id = opened.session_id
        self.ttl = seconds(opened.ttl)
        self._lease_ids = itertools.count(1)

    def new_lease_id(self):
        return next(self._lease_ids)

    def start_acquire(self, *names, lease_id=None, **fields):
        """Waits forever unless `wait` is given."""
        lease_id = self.new_lease_id() if lease_id is None else lease_id
        call = self.start("Acquire", session_id=self.id, lease_id=lease_id, names=names, **fields)
        return Acquiring(call, lease_id)

    def acquire(self, *names, **fields):
        return self.start_acquire(*names, **fields).result()

    def busy(self, *names, wait=0, **fields):
        """Tries a lock that must be busy, and returns the pb.Busy."""
        with pytest.raises(BusyError) as caught:
            self.acquire(*names, wait=wait, **fields)
        return caught.value.busy

    def start_release(self, lease, **fields):
        """`lease` is a pb.Lease, an Acquiring or an id."""
        lease_id = getattr(lease, "lease_id", lease)
        return self.start("Release", session_id=self.id, lease_id=lease_id, **fields)

    def release(self, lease, **fields):
        """The pb.ReleaseResponse, whatever it says."""
        return self.start_release(lease, **fields).result()

    def unlock(self, lease, **fields):
        """Releases a lease that must have been valid until now."""
        assert self.release(lease, **fields).result == pb.RELEASE_RESULT_RELEASED

    def acquire_by_hand_over(self, name):
        """A lease that was passed on within the pod, and the token of the one before it."""

        def attempt():
            lease = self.acquire(name)
            first, second = self.start_acquire(name), self.start_acquire(name)
            self.start_release(lease)
            earlier = first.result()
            self.start_release(earlier)
            later = second.result()
            if later.token == earlier.token + 1:
                return later, earlier.token
            # The pod's turn was over, so it went through Redis.
            self.unlock(later)

        return wait_until(attempt, "a hand-over")

    def downgrade(self, lease):
        self.call("Downgrade", session_id=self.id, lease_id=lease.lease_id)

    def start_resume(self, old_session, lease, *names, **fields):
        """Carries over a lease from a session that ended with its sidecar."""
        until = old_session.heard_until_nanos(lease)
        resume = pb.Resume(
            token=lease.token, receipt=lease.receipt, held_until_boottime_nanos=until
        )
        return self.start_acquire(*names, resume=resume, **fields)

    @property
    def losses(self):
        return [event.lost for event in list(self.events.messages) if event.HasField("lost")]

    def wait_for_loss(self, lease, timeout=PATIENCE):
        """The pb.Loss, and the time when it came."""
        at = self.events.find(lambda event: event.lost.lease_id == lease.lease_id, timeout)
        return self.events.messages[at].lost, self.events.times[at]

    def heard_until_nanos(self, lease):
        """The latest validity of a lease, from its grant and the heartbeats before any loss."""
        until = lease.validity.held_until_boottime_nanos
        for event in list(self.events.messages):
            if event.lost.lease_id == lease.lease_id:
                break
            if event.heartbeat.number > lease.after_heartbeat:
                until = max(until, event.heartbeat.validity.held_until_boottime_nanos)
        return min(until, lease.limit.held_until_boottime_nanos or until)

    def holds(self, lease):
        """Whether a careful client would go on working, if it has not released the lease."""
        lost = any(loss.lease_id == lease.lease_id for loss in self.losses)
        return not lost and now() < self.heard_until_nanos(lease) / 1e9

    def stopped_by(self, lease):
        """The end of the last grace that the holder was promised: no rival is granted sooner."""
        until, grace = self.heard_until_nanos(lease), lease.validity.grace
        if until == lease.limit.held_until_boottime_nanos:
            grace = lease.limit.grace
        return until / 1e9 + seconds(grace)
