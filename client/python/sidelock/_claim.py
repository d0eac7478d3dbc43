"""What the client knows of one lease. Times are in nanoseconds."""

import enum
from collections.abc import Callable, Iterator

from sidelock._channel import NEVER, NOBODY, SECOND
from sidelock._errors import Error, Lost, NotHeld
from sidelock.v1 import locks_pb2 as pb


class State(enum.Enum):
    WAITING = enum.auto()
    HELD = enum.auto()
    LOST = enum.auto()  # and its holder is stopping
    SPENT = enum.auto()  # lost, and released at the end of its grace
    UNLOCKED = enum.auto()  # and the release is not confirmed
    OVER = enum.auto()


WAITING, HELD, LOST = State.WAITING, State.HELD, State.LOST
SPENT, UNLOCKED, OVER = State.SPENT, State.UNLOCKED, State.OVER


class Claim:
    """A lease, from its request on. Other threads read it, and set only the flags marked so."""

    state = WAITING
    call = NOBODY  # who waits for the grant, or after that for a downgrade to be sent
    id = token = stream = asked_at = rest_until = hand_over_until = 0
    valid_until = sidecar_valid_until = grace = 0
    wait_ends_at = limit = NEVER
    ends_at = NEVER  # of the grace of its limit, or of its loss; no heartbeat moves it
    receipt = b""
    loss = ("", "")  # the message and the reason
    offer: pb.Successor | None = None
    is_asked = False  # this session has been asked for it
    is_known = False  # and has not refused
    is_confirmed = False  # this session has granted it
    is_downgraded = is_abandoned = False
    has_succeeded = False  # set by its holder
    was_seen_lapsed = False  # set by its holder
    is_let_go = False  # set by its holder, who has submitted the release and not waited

    def __init__(
        self,
        request: pb.AcquireRequest,
        names: tuple[str, ...],
        on_lost: Callable[[Lost], object] | None,
    ) -> None:
        self.request, self.names, self.owner, self.on_lost = request, names, request.owner, on_lost

    def deadline(self) -> int:
        return 0 if self.was_seen_lapsed else min(self.valid_until, self.limit)

    def stop_by(self) -> int:
        return min(self.valid_until + self.grace, self.ends_at)

    def is_exclusive(self) -> bool:
        return self.request.mode == pb.MODE_UNSPECIFIED and not self.is_downgraded

    def lapse(self) -> tuple[str, str]:
        if self.limit <= self.valid_until:
            return "the lease reached its max_hold", "max_hold"
        cause = "the sidecar is gone, frozen or cut off from Redis"
        return f"the lease ran out with no renewal: {cause}", "unconfirmed"

    def error(self, now: int) -> Error:
        """Why it is not held."""
        if self.is_let_go or self.state in (UNLOCKED, OVER):
            return NotHeld("the lease was released already")
        return self.lost(now)

    def lost(self, now: int) -> Lost:
        stop_within = max(self.stop_by() - now, 0) / SECOND
        return Lost(*(self.loss if self.loss[1] else self.lapse()), stop_within)


class OwnerIndex:
    """Finds a claim's twins: the other claims that its owner has on any of its names."""

    def __init__(self) -> None:
        self._claims: dict[tuple[str, str], set[Claim]] = {}

    def add(self, claim: Claim) -> None:
        for name in claim.names if claim.owner else ():
            self._claims.setdefault((claim.owner, name), set()).add(claim)

    def remove(self, claim: Claim) -> None:
        for name in claim.names if claim.owner else ():
            alike = self._claims.pop((claim.owner, name), None)
            if alike:
                alike.discard(claim)
            if alike:
                self._claims[claim.owner, name] = alike

    def twins(self, claim: Claim) -> Iterator[Claim]:
        for name in claim.names:
            for other in self._claims.get((claim.owner, name), ()):
                if other is not claim:
                    yield other
