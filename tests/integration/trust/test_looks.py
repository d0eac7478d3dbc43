"""What it costs that no primary goes on alone."""

from integration.topologies.scenes import works
from integration.trust.contests import lasting, start_pod
from support.waiting import now, stays_true


def test_new_connections_do_not_grow_with_the_fleet(world, redis):
    sessions = []

    def connections():
        return redis.client.info("stats")["total_connections_received"]

    def all_work():
        return all(works(session, session.pod.identity) for session in sessions)

    def new_connections_a_second(fleet_size):
        while len(sessions) < fleet_size:
            sessions.append(start_pod(world, redis, **lasting(5)).session())
        stays_true(all_work, 0.5)
        before, began = connections(), now()
        stays_true(all_work, 3)
        return (connections() - before) / (now() - began)

    few, many = new_connections_a_second(2), new_connections_a_second(16)

    # If each pod looked for itself, there would be eight times as many.
    assert 0 < many < 2.5 * few
