"""The rules of docs/clients.md, whose numbers the comments cite. No I/O; times are in nanoseconds.

The public methods that take a subject and a Call are the steps that callers submit.
"""

import itertools
from collections import deque
from collections.abc import Callable
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import DecodeError, Message

from sidelock._channel import (
    ABORTED,
    FAILED_PRECONDITION,
    FIRST_STREAM,
    INVALID_ARGUMENT,
    MILLISECOND,
    NEVER,
    NOBODY,
    NOT_FOUND,
    SECOND,
    Call,
    Channel,
    Link,
    refusal,
)
from sidelock._claim import HELD, LOST, OVER, SPENT, UNLOCKED, WAITING, Claim, OwnerIndex, State
from sidelock._errors import Busy, Cancelled, Done, Error, Invalid, Lost, Unavailable
from sidelock.v1 import locks_pb2 as pb
from sidelock.v1.ttrpc_pb2 import Response

API_LEVEL = 2
ANSWER_SLACK, ANSWER_PATIENCE, CLOSE_PATIENCE = SECOND // 2, 3 * SECOND // 2, 3 * SECOND
REST = 50 * MILLISECOND
SWEEP_GAP_EACH = 4000  # for each lease, so that sweeps take a bounded share of the time
OUTPUT_SIZE_MAX = 4 << 20  # past it, waits are held back and reports are refused
SILENT = "the sidecar did not answer in time; it may be frozen or overloaded"
SHUT_DOWN = "the client was shut down"
REASONS: dict[int, str] = {
    pb.LOSS_REASON_UNCONFIRMED: "unconfirmed",
    pb.LOSS_REASON_MAX_HOLD: "max_hold",
    pb.LOSS_REASON_REVOKED: "revoked",
}


def _nanos(duration: Duration) -> int:
    return duration.seconds * SECOND + duration.nanos


Hear = Callable[[int, Response, Any, Call], None]


class Session(Channel):
    """The driver must call the `on_lost` of each claim that it finds in `losses`."""

    def __init__(self, label: str) -> None:
        super().__init__("OpenSession", pb.OpenSessionRequest(client=label, takes_successors=True))
        self.losses: deque[Claim] = deque()
        self._id = ""
        self._lead = 0
        self._lease_ids = itertools.count(1)
        self._stream = FIRST_STREAM
        self._claims: dict[int, Claim] = {}
        self._owned, self._lost = OwnerIndex(), OwnerIndex()
        self._leaves_out = False  # a lease was lost before this session could be sent it
        self._awaited: dict[int, tuple[Hear, Any, Call]] = {}
        self._draining: list[tuple[Call, bool]] = []  # and whether to hang up then
        self._is_shut_down = self._is_retired = False

    def acquire(self, claim: Claim, call: Call) -> None:
        if self._is_shut_down:
            claim.state = OVER
            call.end(Cancelled(SHUT_DOWN))
            return
        claim.call, claim.id = call, next(self._lease_ids)
        self._claims[claim.id] = claim
        self._owned.add(claim)
        call.give_up_at = max(claim.wait_ends_at + ANSWER_SLACK, self.now + ANSWER_PATIENCE)
        self._dial()
        self._pursue_wait(claim)

    def abandon(self, claim: Claim, call: Call) -> None:
        """Its caller was interrupted, and has not seen the grant if there was one."""
        claim.is_abandoned, claim.on_lost = True, None
        if claim.state is WAITING:
            self._end_wait(claim, None)
        else:
            self.release(claim, Call())

    def release(self, claim: Claim, call: Call) -> None:
        self._check_clock(claim)
        if claim.state is not HELD:
            call.outcome = claim.error(self.now)
            if claim.state is LOST and claim.is_asked:
                self._send_release(claim, call)
            else:
                call.end()
            if claim.state is not UNLOCKED:
                self._forget(claim, OVER)
        elif (heir := self.heir_of(claim, self.now)) and not any(self._owned.twins(claim)):
            self._pass_on(claim, heir)
            call.end()
        else:
            claim.state = UNLOCKED
            self._claims[claim.id] = self._claims.pop(claim.id)  # for the order of 18
            if self.link is Link.OPEN and not claim.is_known:
                self._complete_releases([claim], call)
            elif claim.is_asked:
                self._send_release(claim, call)
            else:
                call.end(self._unanswered("the lease is over, but the lock stays closed for now"))

    def downgrade(self, claim: Claim, call: Call) -> None:
        self._check_clock(claim)
        if claim.state is not HELD:
            call.end(claim.error(self.now))
        elif claim.request.permits or claim.request.HasField("once"):  # 14
            call.end(Invalid("a permit, or a lease with `once`, cannot be downgraded"))
        elif self._has_exclusive_twin(claim):
            call.end(Invalid("a lease that is re-entered cannot be downgraded"))
        else:
            claim.is_downgraded = True
            if claim.is_confirmed:
                self._send_downgrade(claim, call)
            elif self.link is Link.OPEN and claim.call is NOBODY:
                claim.call, call.give_up_at = call, self.now + ANSWER_PATIENCE
                self._remind(call.give_up_at)
            else:
                call.end(self._unanswered("the lease is shared, but admits no others yet"))

    def query(self, question: tuple[str, Message, type[Message]], call: Call) -> None:
        """Takes a method, its request and the type of its answer."""
        self._dial()
        if self.link is Link.DISTRUSTED or len(self.output) > OUTPUT_SIZE_MAX:
            call.end(self._unanswered("no report"))
        else:
            self._send(*question[:2], self._hear_report, question[2], call)

    def shut_down(self, _: None, call: Call) -> None:
        self._is_shut_down = True
        for claim in self._in_state(WAITING):
            self._end_wait(claim, Cancelled(SHUT_DOWN))
        call.end()

    def drain(self, hang_up: bool, call: Call) -> None:
        """Ends when the sidecar has heard all that it must (15)."""
        if hang_up:
            self.shut_down(None, NOBODY)
        call.give_up_at = self.now + CLOSE_PATIENCE
        self._draining.append((call, hang_up))
        self._remind(self.now)

    def retire(self, _: None, call: Call) -> None:
        """The client is garbage, so the session finishes once it has no lease."""
        self._is_retired = True
        self._remind(self.now)

    def heir_of(self, claim: Claim, now: int) -> Claim | None:
        """All of rule 23 but its last condition. It only reads, so any thread may ask."""
        offer = claim.offer
        if not offer or offer.token != claim.token + 1 or claim.is_downgraded:
            return None
        is_in_time = now < min(offer.until_boottime_nanos - self._lead, claim.deadline())
        heir = self._claims.get(offer.lease_id)
        waits = heir and heir.state is WAITING and heir.is_known
        return heir if is_in_time and waits and claim.state is HELD and claim.is_known else None

    def expire(self) -> None:
        self.due, self._rest_until = NEVER, self.now + SWEEP_GAP_EACH * len(self._claims)
        for claim in self._select_restless():
            self._check_clock(claim)
            if claim.state is WAITING:
                self._pursue_wait(claim)
            elif claim.state is HELD:
                self._pursue_lease(claim)
            elif claim.state is LOST and self._is_due(claim.ends_at):  # 8
                if claim.is_asked:
                    self._send_release(claim, NOBODY)
                self._forget(claim, SPENT)
            elif claim.state is UNLOCKED and self._is_due(claim.deadline()):
                self._forget(claim, OVER)
        for _, _, call in self._awaited.values():
            if call is not NOBODY and self._is_due(call.give_up_at):
                call.end(Unavailable(SILENT))
        if self.link is Link.DISTRUSTED and not self._in_state(HELD, LOST):  # 2
            self.disconnect(self._fault)
        elif self.link is Link.DISTRUSTED:
            self._remind(self.now + REST)
        if self._claims and self.link is Link.CLOSED and self._is_due(self._retry_at):  # 4
            self._dial()
        self._pursue_closing()

    def disconnect(self, cause: str, hopeless_in: int = NEVER) -> None:
        super().disconnect(cause, hopeless_in)
        self._recall()
        if self._id:
            self._id = ""
            for claim in self._claims.values():
                claim.is_asked = claim.is_known = False
                claim.hand_over_until = 0  # A grant that is resumed is never handed over.

    def distrust(self, cause: str) -> None:
        if self._id:
            self.link, self._fault = Link.DISTRUSTED, cause
            self._recall()
            self._remind(self.now)
        else:
            self.disconnect(cause)

    # The table of claims.

    def _in_state(self, *states: State) -> list[Claim]:
        return [claim for claim in self._claims.values() if claim.state in states]

    def _select_restless(self) -> list[Claim]:
        """Leaves out the leases that need only a reminder of their deadline, as nearly all do."""
        restless, earliest = [], NEVER
        for claim in self._claims.values():
            is_calm = claim.state is HELD and claim.is_known and claim.call is NOBODY
            if not is_calm or (deadline := claim.deadline()) <= self.now:
                restless.append(claim)
            elif deadline < earliest:
                earliest = deadline
        self._remind(earliest)
        return restless

    def _has_exclusive_twin(self, claim: Claim) -> bool:
        return any(
            each.state in (HELD, LOST) and each.is_exclusive() for each in self._owned.twins(claim)
        )

    def _admits_readers(self, claim: Claim) -> bool:
        """A re-entry may have overtaken the downgrade, and readers must then stay out."""
        return claim.is_downgraded and not self._has_exclusive_twin(claim)

    def _is_resumed_shared(self, claim: Claim) -> bool:
        return claim.request.mode != pb.MODE_UNSPECIFIED or self._admits_readers(claim)

    def _has_stopping_twin(self, claim: Claim) -> bool:
        return any(not each.is_known for each in self._lost.twins(claim))

    def _has_unknown_twin(self, claim: Claim) -> bool:
        return any(
            each.state in (HELD, LOST) and not each.is_known for each in self._owned.twins(claim)
        )

    def _forget(self, claim: Claim, state: State) -> None:
        claim.state = state
        if claim.call is not NOBODY:
            claim.call.end(claim.error(self.now))
        if self._claims.pop(claim.id, None):
            self._owned.remove(claim)
            if claim.loss[1]:
                self._lost.remove(claim)

    def _check_clock(self, claim: Claim) -> None:
        if claim.state is HELD and claim.deadline() <= self.now:
            self._lose(claim, *claim.lapse())

    def _lose(self, claim: Claim, message: str, reason: str, ends_at: int = NEVER) -> None:
        if claim.state is HELD:
            claim.loss = message, reason
            self._lost.add(claim)
            self._leaves_out |= not claim.is_known
            if claim.on_lost:
                self.losses.append(claim)
        elif claim.state is not LOST:
            return
        claim.ends_at, claim.state = min(claim.stop_by(), ends_at), LOST
        claim.call.end(claim.lost(self.now))
        self._remind(claim.ends_at)

    # What is sent.

    def _send(self, method: str, request: Message, hear: Hear, subject: Any, call: Call) -> int:
        stream = self._stream
        while (stream := (stream + 2) % 2**32) in self._awaited or stream == FIRST_STREAM:
            pass
        self._stream = stream
        self._write(stream, method, request)
        if self.link is Link.DISTRUSTED:
            call.end(Unavailable(self._fault))
            return stream
        self._awaited[stream] = hear, subject, call
        if call is not NOBODY:
            call.give_up_at = min(call.give_up_at, self.now + ANSWER_PATIENCE)
            self._remind(call.give_up_at)
        return stream

    def _unanswered(self, effect: str) -> Unavailable:
        is_down = self.link in (Link.CLOSED, Link.DISTRUSTED) or self.dials > 1
        return Unavailable(f"{effect}: {self._fault if is_down else SILENT}")

    def _recall(self) -> None:
        """No more answers will come."""
        awaited, self._awaited = self._awaited, {}
        for _, _, call in awaited.values():
            call.end(Unavailable(self._fault))
        if self._id:
            for claim in list(self._claims.values()):
                claim.is_confirmed, claim.offer, claim.stream = False, None, 0
                if claim.state is WAITING:
                    self._withdraw(claim)

    def _pursue_wait(self, claim: Claim) -> None:
        is_down = self.link in (Link.CLOSED, Link.DISTRUSTED)
        if is_down and self._is_due(min(claim.wait_ends_at, self._hopeless_at)):  # 11
            self._end_wait(claim, Unavailable(self._fault))
        elif self._is_due(claim.call.give_up_at):  # 12
            self._end_wait(claim, Unavailable(SILENT))
        elif self.link is Link.OPEN and not claim.is_known and self._is_due(claim.rest_until):
            if len(self.output) > OUTPUT_SIZE_MAX:
                self._remind(self.now + REST)
                return
            if claim.wait_ends_at != NEVER:
                claim.request.wait.FromNanoseconds(max(claim.wait_ends_at - self.now, 0))
            self._send_acquire(claim)

    def _send_acquire(self, claim: Claim) -> None:
        claim.request.session_id, claim.request.lease_id = self._id, claim.id
        claim.is_asked, claim.is_known, claim.asked_at = True, True, self.now
        claim.stream = self._send("Acquire", claim.request, self._hear_acquire, claim, NOBODY)

    def _withdraw(self, claim: Claim) -> None:
        """Takes back the request of a wait, which goes on under a new id (13)."""
        if claim.is_asked:
            if claim.is_known and self.link is not Link.CLOSED:
                self._send_release(claim, NOBODY)
            del self._claims[claim.id]
            claim.id, claim.stream, claim.offer = next(self._lease_ids), 0, None
            claim.is_asked = claim.is_known = False
            self._claims[claim.id] = claim

    def _end_wait(self, claim: Claim, error: Error | None) -> None:
        if claim.is_known:
            self._send_release(claim, NOBODY)
        self._answer(claim, error)
        self._forget(claim, OVER)

    @staticmethod
    def _answer(claim: Claim, error: Error | None) -> None:
        call, claim.call = claim.call, NOBODY
        call.end(error)

    def _wait_on(self, claim: Claim, error: Error) -> None:
        if self.now >= claim.wait_ends_at:
            self._end_wait(claim, error)
        else:
            self._withdraw(claim)
            claim.rest_until = min(self.now + REST, claim.wait_ends_at)
            self._remind(claim.rest_until)

    def _pursue_lease(self, claim: Claim) -> None:
        self._remind(claim.deadline())
        if claim.call is not NOBODY and self._is_due(claim.call.give_up_at):
            self._answer(claim, Unavailable(SILENT))
        if self.link is Link.OPEN and not claim.is_known and self._is_due(claim.rest_until):
            self._resume(claim)

    def _resume(self, claim: Claim) -> None:
        if self._is_resumed_shared(claim) and self._has_stopping_twin(claim):  # 22
            self._remind(self.now + REST)
            return
        request = claim.request
        if self._admits_readers(claim):
            request.mode = pb.MODE_SHARED
        request.ClearField("wait")
        request.resume.token, request.resume.receipt = claim.token, claim.receipt
        request.resume.held_until_boottime_nanos = claim.sidecar_valid_until
        self._send_acquire(claim)

    def _complete_releases(self, claims: list[Claim], call: Call) -> None:
        for claim in claims:
            if self._has_stopping_twin(claim):  # 22
                call.end(Unavailable("the lease is over, but the lock may stay closed for a TTL"))
                self._forget(claim, OVER)
            else:
                self._resume(claim)
        for claim in claims:
            if claim.state is UNLOCKED:
                self._send_release(claim, call)

    def _send_release(self, claim: Claim, call: Call, heir: pb.Successor | None = None) -> None:
        request = pb.ReleaseRequest(session_id=self._id, lease_id=claim.id, successor=heir)
        if claim.state is WAITING or claim.is_abandoned:
            request.never_received = True
        if claim.has_succeeded:
            request.succeeded = True
        if self._leaves_out and self._has_unknown_twin(claim):  # 22
            request.keep_closed = True
        self._send("Release", request, self._hear_release, claim, call)
        if claim.state is UNLOCKED and self.now <= claim.hand_over_until:  # 21
            self._forget(claim, OVER)

    def _send_downgrade(self, claim: Claim, call: Call) -> None:
        request = pb.DowngradeRequest(session_id=self._id, lease_id=claim.id)
        self._send("Downgrade", request, self._hear_downgrade, claim, call)

    def _pass_on(self, claim: Claim, heir: Claim) -> None:
        """Rules 24 and 25."""
        heir.token, heir.receipt, heir.grace = claim.token + 1, claim.receipt, claim.grace
        heir.valid_until, heir.sidecar_valid_until = claim.valid_until, claim.sidecar_valid_until
        heir.limit, heir.ends_at = claim.limit, claim.ends_at
        heir.hand_over_until = claim.hand_over_until
        named = pb.Successor(lease_id=heir.id, token=heir.token, owner=heir.owner)
        self._send_release(claim, NOBODY, heir=named)
        self._forget(claim, OVER)
        heir.state = HELD
        self._answer(heir, None)

    def _pursue_closing(self) -> None:
        if self._is_retired and not self._claims and not self._awaited:
            self.link = Link.FINISHED
        elif self._is_retired:
            self._remind(self.now + SECOND)
        if not self._draining:
            return
        call, hang_up = self._draining[0]
        is_owed = self.link is not Link.DISTRUSTED and (
            any(hear == self._hear_release for hear, _, _ in self._awaited.values())
            or any(not claim.is_known for claim in self._in_state(HELD, UNLOCKED))
        )
        if is_owed and not self._is_due(call.give_up_at):
            self._remind(self.now + MILLISECOND)
        elif hang_up:
            for claim in self._in_state(HELD, LOST):
                self._lose(claim, "the client was closed", "gone", self.now)
                self._forget(claim, SPENT)
            self.disconnect("the client was closed")
            self.link = Link.FINISHED
            for call, _ in self._draining:
                call.end()
        else:
            self._draining.pop(0)[0].end()
            self._remind(self.now)

    # What is heard.

    def _hear_event(self, body: bytes) -> None:
        event = pb.OpenSessionResponse.FromString(body)
        kind = event.WhichOneof("event")
        if kind == "successor":
            if claim := self._claims.get(event.successor.after_lease_id):
                claim.offer = event.successor
        elif kind == "heartbeat":  # 6
            validity = self._read_validity(event.heartbeat.validity)
            for claim in self._claims.values():
                if claim.is_confirmed and claim.state is HELD and validity[0] > claim.valid_until:
                    claim.valid_until, claim.sidecar_valid_until, claim.grace = validity
        elif kind == "lost":
            loss = event.lost
            ends_at = self._on_our_clock(loss.ends_at_boottime_nanos, loss.grace)
            if claim := self._claims.get(loss.lease_id):
                message = loss.message or "the lease was lost"
                self._lose(claim, message, REASONS.get(loss.reason, "gone"), ends_at)
        elif kind == "opened":
            self._hear_opening(event.opened)

    def _hear_opening(self, session: pb.Session) -> None:
        if self.link is not Link.OPENING or not session.session_id:
            raise DecodeError
        if session.api_level < API_LEVEL:
            self.disconnect("the sidecar is of version 0.1; upgrade it to 0.2 or later", 0)
            return
        self._trust()
        self._id = session.session_id
        self._lead = session.asked_at_boottime_nanos - self._dialled_at
        for claim in self._in_state(HELD):
            self._check_clock(claim)
        self._leaves_out = bool(self._in_state(LOST))
        for claim in sorted(self._in_state(HELD), key=self._is_resumed_shared):  # 16, 17
            self._resume(claim)
        unlocked = [each for each in self._in_state(UNLOCKED) if each.deadline() > self.now]
        self._complete_releases(unlocked[::-1], NOBODY)  # 18, 19
        for claim in self._in_state(WAITING):  # 20
            self._pursue_wait(claim)

    def _on_our_clock(self, moment: int, left: Duration) -> int:
        self._lead = max(self._lead, moment - _nanos(left) - self.now)
        return moment - self._lead

    def _read_validity(self, validity: pb.Validity) -> tuple[int, int, int]:
        """The deadline on our clock and on the sidecar's, and the grace."""
        moment = validity.held_until_boottime_nanos
        return self._on_our_clock(moment, validity.held_for), moment, _nanos(validity.grace)

    def _hear_response(self, stream: int, response: Response) -> None:
        if awaited := self._awaited.get(stream):
            awaited[0](stream, response, awaited[1], awaited[2])
            del self._awaited[stream]
        else:
            super()._hear_response(stream, response)

    def _hear_acquire(self, stream: int, response: Response, claim: Claim, _: Call) -> None:
        if stream != claim.stream or (claim.state is not WAITING and claim.state is not HELD):
            return
        code = response.status.code
        answer = pb.AcquireResponse.FromString(response.payload)
        kind = None if code else answer.WhichOneof("outcome")
        if not code and not kind:
            raise DecodeError
        if kind == "lease":
            self._hear_grant(claim, answer.lease)
        elif claim.state is HELD and code == ABORTED:
            self._lose(claim, refusal(response.status).args[0], "gone", self.now + claim.grace)
        elif claim.state is HELD:
            claim.is_known, claim.rest_until = False, self.now + REST
            self._remind(claim.rest_until)
        elif code == NOT_FOUND:  # 11
            claim.is_known = False
            self._wait_on(claim, refusal(response.status))
        else:
            claim.is_known = False
            self._end_wait(claim, refusal(response.status) if code else _refusal_in(answer))

    def _hear_grant(self, claim: Claim, grant: pb.Lease) -> None:
        if claim.state is HELD and grant.token != claim.token:  # 26
            self._lose(claim, "the lock was granted anew", "gone", self.now + claim.grace)
            return
        if asked_at := grant.asked_at_boottime_nanos:
            self._lead = min(self._lead, asked_at - claim.asked_at)
        validity, limit = self._read_validity(grant.validity), claim.limit
        if grant.HasField("limit"):
            limit = min(limit, self._read_validity(grant.limit)[0])
        if claim.state is WAITING and min(validity[0], limit) <= self.now:  # 13
            cause = "the grant had run out when it arrived; this process may have been paused"
            self._wait_on(claim, Unavailable(cause))
            return
        if validity[0] > claim.valid_until:
            claim.valid_until, claim.sidecar_valid_until, claim.grace = validity
        if grant.HasField("limit"):
            claim.ends_at = min(claim.ends_at, limit + _nanos(grant.limit.grace))
        has_time = grant.HasField("hand_over_time")
        claim.hand_over_until = self.now + _nanos(grant.hand_over_time) if has_time else NEVER
        claim.token, claim.receipt, claim.limit = grant.token, grant.receipt, limit
        claim.state, claim.is_confirmed = HELD, True
        self._remind(min(claim.valid_until, limit))
        call, claim.call = claim.call, NOBODY
        if not claim.is_downgraded or claim.request.mode == pb.MODE_SHARED:
            call.end()
        elif self._has_exclusive_twin(claim):
            call.end(Invalid("the lease was re-entered before its downgrade"))
        else:
            self._send_downgrade(claim, call)

    def _hear_release(self, _: int, response: Response, claim: Claim, call: Call) -> None:
        if response.status.code:
            cause = refusal(response.status).args[0]
            call.end(Unavailable(f"the lease is over, but the lock stays closed: {cause}"))
            return
        result = pb.ReleaseResponse.FromString(response.payload).result
        # CANCELLED means that it caught up with a resume, which Redis has yet to confirm.
        if result != pb.RELEASE_RESULT_CANCELLED:
            if claim.state is UNLOCKED:
                self._forget(claim, OVER)
            if result != pb.RELEASE_RESULT_RELEASED:
                call.end(Lost("the lease was lost just before its release"))
        call.end()

    def _hear_downgrade(self, _: int, response: Response, claim: Claim, call: Call) -> None:
        code = response.status.code
        if not code:
            claim.request.mode = pb.MODE_SHARED
        elif code == INVALID_ARGUMENT:
            claim.is_downgraded = False
        elif code in (FAILED_PRECONDITION, ABORTED):
            # Heartbeats must not extend a lease that the sidecar does not have.
            self._lose(claim, refusal(response.status).args[0], "gone", self.now + claim.grace)
            call.end(claim.error(self.now))
        call.end(refusal(response.status) if code else None)

    def _hear_report(self, _: int, response: Response, kind: type[Message], call: Call) -> None:
        is_refused = response.status.code
        call.end(refusal(response.status) if is_refused else kind.FromString(response.payload))


def _refusal_in(answer: pb.AcquireResponse) -> Error:
    if answer.HasField("busy"):
        busy = answer.busy
        message = f"{busy.name!r} is held by {busy.holder}"
        return Busy(message, busy.name, busy.holder, _nanos(busy.remaining_ttl) / SECOND)
    done = answer.done
    age, remaining = _nanos(done.age) / SECOND, _nanos(done.remaining) / SECOND
    message = f"{done.name!r} succeeded on {done.holder} {age:.0f} s ago"
    return Done(message, done.holder, done.client, age, remaining)
