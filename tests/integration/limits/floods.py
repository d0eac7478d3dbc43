"""Many calls at once."""

import re
import resource

import pytest

from support.api import Code, make_request, pb
from support.paths import BUILD, ROOT

MIB = 1 << 20
MEMORY_CAP_MIB = 1536
FLOOD_PATIENCE = 100

IS_SANITIZED = bool(re.search(r"SIDELOCK_SANITIZE:\w+=.", (BUILD / "CMakeCache.txt").read_text()))
needs_optimised_build = [
    pytest.mark.all,
    pytest.mark.unsanitized,
    pytest.mark.skipif(IS_SANITIZED, reason="it measures an optimised build"),
]


def limit(name):
    """A limit as the sidecar's headers state it."""
    headers = "".join(path.read_text() for path in ROOT.glob("sidecar/*/*.h"))
    return int(re.search(rf"\b{name} = (\d+),", headers)[1])


def allow_many_descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def acquires(session, each_names, **fields):
    """A request for each list of names, for start_all."""
    common = make_request("Acquire", session_id=session.id, **fields).SerializeToString()
    return [
        (
            "Acquire",
            common
            + pb.AcquireRequest(lease_id=session.new_lease_id(), names=names).SerializeToString(),
        )
        for names in each_names
    ]


def releases(session, lease_ids):
    return [("Release", pb.ReleaseRequest(session_id=session.id, lease_id=at)) for at in lease_ids]


def finish_all(session, requests, step=2000):
    """Makes the calls, so many at once, and returns their answers."""
    answers = []
    for start in range(0, len(requests), step):
        calls = session.transport.start_all(requests[start : start + step])
        calls[-1].wait(FLOOD_PATIENCE)
        answers += [call.result(FLOOD_PATIENCE) for call in calls]
    return answers


def lock_and_release(session, names, **fields):
    answers = finish_all(session, acquires(session, ([name] for name in names), **fields))
    lease_ids = [answer.lease.lease_id for answer in answers]
    results = {answer.result for answer in finish_all(session, releases(session, lease_ids), 500)}
    assert results == {pb.RELEASE_RESULT_RELEASED}


def count_refused(calls):
    """Waits for the last call, which is past a limit. Every error must say so."""
    calls[-1].wait(FLOOD_PATIENCE)
    errors = [call.error for call in calls if call.error]
    assert {error.code for error in errors} == {Code.RESOURCE_EXHAUSTED}
    assert re.search(r"\d", errors[-1].message), "the refusal does not state the limit"
    return len(errors)


def padded(number, size):
    return f"{number:0{size}}"


def fill(client, request_at, most, step=1000):
    """Starts calls until some are refused, or `most` are started. Returns those that got in.

    Each has its number as `at`, since a refusal may come between two that got in.
    """
    accepted = []
    for start in range(0, most, step):
        calls = client.transport.start_all([request_at(at) for at in range(start, start + step)])
        for at, call in enumerate(calls, start):
            call.at = at
        client.status(page_size=1)  # Requests are handled in order.
        refusals = [call.error for call in calls if is_exhausted(call)]
        accepted += [call for call in calls if not is_exhausted(call)]
        if refusals:
            assert "--max-memory" in refusals[0].message
            break
    return accepted


def is_exhausted(call):
    return getattr(call.error, "code", None) == Code.RESOURCE_EXHAUSTED


def hold_all(session, names_at, most, step=500, **fields):
    """As `fill`, with leases. Returns pairs of a lease's names and the lease."""
    held = []
    for start in range(0, most, step):
        each_names = [names_at(at) for at in range(start, min(start + step, most))]
        calls = session.transport.start_all(acquires(session, each_names, **fields))
        for names, call in zip(each_names, calls, strict=True):
            call.wait(FLOOD_PATIENCE)
            if not is_exhausted(call):
                held.append((names, call.result().lease))
        if is_exhausted(calls[-1]):
            break
    return held


def resumes(session, old_session, held, **fields):
    """A request for each pair from hold_all, for start_all."""
    common = make_request("Acquire", session_id=session.id, **fields).SerializeToString()
    beats = [event.heartbeat for event in list(old_session.events.messages)]
    last = max(beats, key=lambda beat: beat.number)

    def request(names, lease):
        heard = (
            last.validity.held_until_boottime_nanos if last.number > lease.after_heartbeat else 0
        )
        until = max(heard, lease.validity.held_until_boottime_nanos)
        resume = pb.Resume(
            token=lease.token, receipt=lease.receipt, held_until_boottime_nanos=until
        )
        own = pb.AcquireRequest(lease_id=session.new_lease_id(), names=names, resume=resume)
        return "Acquire", common + own.SerializeToString()

    return [request(*pair) for pair in held]
