"""A holder and a rival in four small fleets, which one fault strikes at once.

The fleets share a Redis and know nothing of each other, as each has its own --prefix. The holder is
alive or gets cut off, and the rival is a pod that was running or one that starts after the fault.
"""

import itertools

from support.api import Code, pb
from support.client import BusyError
from support.transport import RpcError
from support.waiting import PATIENCE, now, wait_until

NAME = "stock"
TTL = 4


def lasting(seconds):
    return {"ttl": f"{seconds}s", "settle": f"{seconds}s"}


def start_pod(world, route, **flags):
    """`route` has `flags`, and a `pod_env` if the pod needs one to find its way."""
    return world.sidecar(route, wait="socket", env=getattr(route, "pod_env", None), **flags)


def wait_until_ready(pods):
    for pod in pods:
        pod.wait_for_state(pb.REDIS_STATE_READY, timeout=3 * PATIENCE)


class Contest:
    def __init__(self, holder, is_cut_off, start_rival, rival_is_new):
        self.label = "{} holder, {} rival".format(
            "cut-off" if is_cut_off else "live", "new" if rival_is_new else "running"
        )
        self.holder = holder.session()
        self.is_cut_off = is_cut_off
        self.rival = None if rival_is_new else start_rival().session()
        self.lease = None
        self._start_rival = start_rival
        self._began_at = None
        self._asking = None

    def begin(self):
        self._began_at = now()
        self.rival = self.rival or self._start_rival().session()
        self._ask()

    def _ask(self):
        # A waiter sleeps until it is woken, and would miss a short gap. Each new call asks Redis.
        self._asking = self.rival.start_acquire(NAME, wait=0.2)

    def verdict(self):
        """None until it is decided, then "safe" or what went wrong."""
        if not self._asking.done:
            return None
        try:
            return self._judge_grant(self._asking.result(), self._asking.call.ended_at)
        except BusyError as error:
            answer = error
            if not self.is_cut_off and now() > self._began_at + self.holder.ttl:
                return self._judge_survival(error.busy)
        except RpcError as error:
            assert error.code == Code.UNAVAILABLE, error
            answer = error
        if now() > self._began_at + self.holder.ttl + PATIENCE:
            return f"the rival still hears: {answer}"
        self._ask()
        return None

    def _judge_grant(self, granted, at):
        overlap = self.holder.stopped_by(self.lease) - at
        if overlap > 0:
            return f"a second holder, {overlap:.1f}s before the first had to have stopped"
        if granted.token <= self.lease.token:
            return f"the token fell from {self.lease.token} to {granted.token}"
        return "safe" if self.is_cut_off else f"the holder lost its lock: {self.holder.losses}"

    def _judge_survival(self, busy):
        if not self.holder.holds(self.lease):
            return f"the holder lost its lock: {self.holder.losses}"
        shown = [(each.identity, each.token) for each in self.rival.inspect(NAME).holders]
        if shown != [(busy.holder, self.lease.token)] or busy.holder != self.holder.pod.identity:
            return f"Redis shows {shown} in place of the holder"
        self.holder.unlock(self.lease)
        later = self.rival.acquire(NAME)
        return "safe" if later.token > self.lease.token else "the next token did not rise"


class Contests:
    """Call take(), cut off the pods in `to_cut_off`, strike, and call play().

    Those pods go by `fragile_route` if there is one. With `one_slot` each prefix is a hash tag.
    Other keywords are every pod's flags. With `holder_flags` the holders differ, and a new rival
    has a running pod like itself beside it, which asks for nothing.
    """

    def __init__(
        self, world, route, fragile_route=None, holder_flags=None, one_slot=False, **flags
    ):
        self.pods, self.to_cut_off, self._contests = [], [], []
        for cut_off, new in itertools.product((False, True), repeat=2):
            fleet = f"fleet-{len(self._contests)}"
            own = lasting(TTL) | flags | {"prefix": f"{{{fleet}}}:" if one_slot else f"{fleet}:"}

            def start(via=route, own=own, **changes):
                self.pods.append(start_pod(world, via, **(own | changes)))
                return self.pods[-1]

            holder = start((cut_off and fragile_route) or route, **(holder_flags or {}))
            self.to_cut_off += [holder] * cut_off
            self._contests.append(Contest(holder, cut_off, start, new))
            if holder_flags and new:
                start()

    def wait_until_ready(self):
        wait_until_ready(self.pods)
        for contest in self._contests:
            for session in filter(None, (contest.rival, contest.holder)):
                session.unlock(session.acquire(NAME))
        return self

    def take(self):
        for contest in self._contests:
            contest.lease = contest.holder.acquire(NAME)

    def begin(self):
        """The rivals begin to ask. Returns the contests by their labels, for judge()."""
        for contest in self._contests:
            contest.begin()
        return {contest.label: contest for contest in self._contests}

    def play(self):
        judge(self.begin())


def judge(contests):
    """A live holder keeps its lock and token. One that is cut off ends before the next grant."""
    verdicts = dict.fromkeys(contests)

    def decided():
        for label, verdict in verdicts.items():
            verdicts[label] = verdict or contests[label].verdict()
        return all(verdicts.values())

    wait_until(decided, "the rivals' calls to end", timeout=3 * PATIENCE)
    faults = [f"{label}: {verdict}" for label, verdict in verdicts.items() if verdict != "safe"]
    assert not faults, "\n".join(faults)
