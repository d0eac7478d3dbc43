"""A server that can evict grants for as long as it does not."""

import itertools

from integration.topologies.scenes import works
from integration.trust.contests import TTL, lasting, start_pod, wait_until_ready
from integration.trust.servers import evicted_by, on_each_topology, topology_of
from support.api import Code, pb
from support.client import refused
from support.waiting import wait_until

CAN_EVICT = "maxmemory 64mb\nmaxmemory-policy volatile-lru"


@on_each_topology
def test_a_server_that_can_evict_grants_by_default(world, kind):
    topology = topology_of(world, kind, config=CAN_EVICT)
    holder, rival = (start_pod(world, topology, **lasting(2)).session() for _ in range(2))
    assert works(rival)
    holder.acquire("stock")
    assert rival.busy("stock").holder == holder.pod.identity


def test_a_server_that_keeps_evicting_is_refused_until_it_stops(world):
    server = world.redis(config=CAN_EVICT)
    pod = start_pod(world, server, **lasting(TTL))
    session = pod.session()
    assert works(session)
    server.client.config_set("maxmemory", server.client.info("memory")["used_memory"] + 2**22)
    entries = itertools.count()

    def fill_cache():
        evicted = evicted_by([server])
        while evicted_by([server]) == evicted:
            server.client.set(f"cache:{next(entries)}", "x" * 50_000, ex=600)

    def refusal():
        fill_cache()
        status = pod.status().redis
        return status.state == pb.REDIS_STATE_UNAVAILABLE and status.message

    assert "keeps evicting" in wait_until(refusal, "the refusal")
    fill_cache()
    with refused(Code.UNAVAILABLE, "keeps evicting"):
        session.acquire("stock", wait=0)
    pod.wait_for_log("keeps evicting")

    server.client.config_set("maxmemory", "64mb")
    wait_until_ready([pod])
    assert works(session)
