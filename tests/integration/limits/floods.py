"""Many calls at once."""

import re
import resource

from support.api import Code, make_request, pb
from support.paths import ROOT

MIB = 1 << 20
MEMORY_CAP_MIB = 1536
FLOOD_PATIENCE = 100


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
