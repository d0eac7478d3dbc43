"""A scripted sidecar of the present version, with the steps that many tests share."""

import contextlib
import socket

from conformance.puppet import PATIENCE_MS, ok
from support.api import Code, pb
from support.boottime import reading, validity
from support.scripted_sidecar import ScriptedSidecar
from support.waiting import PATIENCE, now

API_LEVEL = 2


class Script(ScriptedSidecar):
    """`app` is its only client, and `lead` is how far its clock is ahead of the test's."""

    def __init__(self, world):
        super().__init__(world)
        self.app = None
        self.lead = 0
        self.api_level = API_LEVEL
        self._heartbeats = 0
        self._unanswered = {}

    def accept(self):
        super().accept()
        self._unanswered = {}

    def expect(self, method=None):
        request = super().expect(method)
        assert request.stream % 2 == 1
        assert request.stream not in self._unanswered, "the stream is in use"
        request.read_at = reading(self.lead) if self.api_level else 0
        self._unanswered[request.stream] = request
        return request

    def reply(self, request, message):
        self._unanswered.pop(request.stream)
        super().reply(request, message)

    def refuse(self, request, code, message="refused"):
        self._unanswered.pop((request or self.session).stream)
        super().refuse(request, code, message)

    def _has_hung_up(self):
        if not self.connection or self.connection.fileno() < 0:
            return True
        with contextlib.suppress(ConnectionResetError):
            return not self.is_quiet(0) and not self.connection.recv(1, socket.MSG_PEEK)
        return True

    def await_opening(self):
        """Reads an OpenSession, on the same connection if the client has kept that.

        Requests that are left over from the session before are skipped.
        """
        method = None
        while True:
            if self._has_hung_up():
                self.accept()
                method = "OpenSession"
            assert not self.is_quiet(PATIENCE), "the client opened no session"
            if not self._has_hung_up():
                self.session = self.expect(method)
                if self.session.method == "OpenSession" and not self._has_hung_up():
                    return

    def open_session(self, **fields):
        self.await_opening()
        self._heartbeats = 0
        usual = {"api_level": self.api_level, "asked_at_boottime_nanos": self.session.read_at}
        self.tell(opened=pb.Session(session_id="scripted", ttl={"seconds": 30}, **usual | fields))

    def go_away(self):
        """Hangs up, and returns when the client has noticed. It must have a reason to reconnect."""
        self.connection.close()
        self.await_opening()

    def restart(self):
        self.connection.close()
        self.open_session()

    def validity(self, held_for, **fields):
        return validity(held_for, lead=self.lead, **fields)

    def heartbeat(self, held_for, **fields):
        self._heartbeats += 1
        beat = pb.Heartbeat(validity=self.validity(held_for, **fields), number=self._heartbeats)
        self.tell(heartbeat=beat)

    def grant(self, request, held_for=60, token=7, hand_over_time=0, **fields):
        """Returns the pb.Lease. The receipt is the first name, unless it is given."""
        usual = {
            "lease_id": request.message.lease_id,
            "token": token,
            "hold_count": 1,
            "validity": self.validity(held_for),
            "receipt": request.message.names[0].encode(),
            "after_heartbeat": self._heartbeats,
            "asked_at_boottime_nanos": request.read_at,
        }
        lease = pb.Lease(**usual | fields)
        if self.api_level:
            lease.hand_over_time.FromNanoseconds(round(hand_over_time * 1e9))
        self.reply(request, pb.AcquireResponse(lease=lease))
        return lease

    def lose(self, lease, grace=60, reason=pb.LOSS_REASON_REVOKED):
        loss = pb.Loss(lease_id=lease.wire.lease_id, reason=reason, message="it is lost")
        loss.ends_at_boottime_nanos = reading(self.lead + grace)
        loss.grace.FromNanoseconds(round(grace * 1e9))
        self.tell(lost=loss)

    def confirm(self, release, result=pb.RELEASE_RESULT_RELEASED):
        self.reply(release, pb.ReleaseResponse(result=result))

    def ask(self, *names, **options):
        """Has the application begin a lock. The call has its Acquire as `request`."""
        call = self.app.start_lock(*names, **options)
        if not self.session:
            self.open_session()
        call.request = self.expect("Acquire")
        assert sorted(call.request.message.names) == sorted(names), call.request
        return call

    def admit(self, call, **grant):
        """The lease has the `request` for it, and its pb.Lease as `wire`."""
        wire = self.grant(call.request, **grant)
        lease = ok(call.answer())
        lease.request, lease.wire = call.request, wire
        return lease

    def hold(self, name="a", options=None, **grant):
        return self.admit(self.ask(name, **{"wait_ms": 600_000} | (options or {})), **grant)

    def sync(self):
        """Returns when the client has read all that was sent. It fails if it has sent anything."""
        call = self.ask("in step", wait_ms=PATIENCE_MS)
        self.reply(call.request, pb.AcquireResponse(busy=pb.Busy(name="in step", holder="other")))
        assert call.answer().result == "busy"

    def serve_until(self, call):
        """Confirms every release, so that a close at the end of a test has nothing to wait for."""
        deadline = now() + PATIENCE
        while not call.done and now() < deadline:
            with contextlib.suppress(OSError, AssertionError):
                self._serve()

    def _serve(self):
        if self._has_hung_up():
            if self.has_caller(0.005):
                self.accept()
        elif not self.is_quiet(0.005):
            request = self.expect()
            if request.method == "OpenSession":
                self.session = request
                self.tell(opened=pb.Session(session_id="last", api_level=API_LEVEL))
        for request in list(self._unanswered.values()):
            if request.method == "Release":
                self.confirm(request)
            elif request.method == "Acquire":
                self.refuse(request, Code.ABORTED)
