"""What managed and look-alike servers answer, for support/mimic.py.

These follow the vendors' documents and published INFO output. None was compared with a live one.
"""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Provider:
    """How a server differs from stock Redis. Scripts see the same differences."""

    # Fields of INFO with another value, or with None if they are missing.
    info: dict = dataclasses.field(default_factory=dict)
    missing_sections: tuple = ()
    refused: tuple = ()
    refused_in_scripts: tuple = ()
    refusal: str = "ERR unknown command '{}'"
    # All the keys that a script names or touches must be in one slot.
    sharded: bool = False
    # It calls itself a Cluster of one node with all slots.
    announces_cluster: bool = False
    # Clients stay connected while the server behind the address restarts or is replaced.
    keeps_connections: bool = False
    # The real server behind the mimic is to have a maxmemory and the policy volatile-lru.
    can_evict: bool = False


def _without(*fields):
    return dict.fromkeys(fields)


_NO_REPLICATION_IDS = _without("master_replid", "master_replid2", "second_repl_offset")

_ENTERPRISE = Provider(
    info={"run_id": "5d1e" * 10, "uptime_in_seconds": "94608000"} | _NO_REPLICATION_IDS,
    refused=("cluster", "role"),
    keeps_connections=True,
    can_evict=True,
)

PROVIDERS = {
    # Also Redis Cloud and Azure Managed Redis.
    "enterprise": _ENTERPRISE,
    "enterprise-6.2": dataclasses.replace(
        _ENTERPRISE, info=_ENTERPRISE.info | _without("maxmemory", "maxmemory_policy")
    ),
    "enterprise-sharded": dataclasses.replace(_ENTERPRISE, sharded=True),
    "elasticache-serverless": Provider(
        info={"run_id": "0"} | _without("uptime_in_seconds") | _NO_REPLICATION_IDS,
        missing_sections=("Memory",),
        refused=("config", "wait", "keys", "psubscribe"),
        sharded=True,
        announces_cluster=True,
        keeps_connections=True,
        can_evict=True,
    ),
    "dragonfly": Provider(info=_without("run_id", "master_replid2")),
    # Also Upstash.
    "kvrocks": Provider(info=_without("run_id") | _NO_REPLICATION_IDS),
    "azure-cache": Provider(
        info={"connected_slaves": "1\r\nslave0:ip=127.0.0.1,port=1,state=online,offset=0,lag=0"},
        refused=("config",),
        can_evict=True,
    ),
    # Also Memorystore.
    "elasticache": Provider(refused=("config", "client"), can_evict=True),
    # Also a Kubernetes Service.
    "haproxy": Provider(),
    # Also twemproxy.
    "envoy": Provider(
        refused=("info", "hello", "cluster", "role", "config", "wait"),
        refusal="unsupported command '{}'",
        keeps_connections=True,
    ),
}
