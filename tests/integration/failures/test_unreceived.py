"""A grant that its client never received earns no min_hold or crash delay."""

CLOSING = {"min_hold": 1800, "crash_delay": 1800}


def disown(session, lease):
    session.call("Release", session_id=session.id, lease_id=lease.lease_id, never_received=True)


def test_a_grant_that_is_disowned_closes_nothing(sidecar):
    session = sidecar.session()
    disown(session, session.acquire("a", "b", **CLOSING))
    sidecar.session().acquire("a", "b", wait=0)
