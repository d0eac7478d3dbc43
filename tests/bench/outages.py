"""What happens to Redis, or to a pod, in each failover row.

An outage returns the time from which its pause counts, or None if the whole pause counts.
"""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from redis import RedisError

from bench.drivers import PATIENCE, BenchError
from bench.parties import DEFAULT_SETTINGS, Place
from support.topologies import HOST, Cluster, Replicated, SentinelGroup, ask, is_primary, single
from support.waiting import now
from support.world import World

TAG = "{failover}"  # puts the names of all the locks in one slot
DETECTION = 5
DOWNTIME = 0.3


@dataclass
class Scene:
    world: World
    redis: Any
    place: Place
    proxy: Any = None
    play: Callable[[str], None] = field(init=False)  # has each lock play that part

    @property
    def primary(self) -> Any:
        return self.redis.primary_of(TAG)


def _alone(world: World) -> Scene:
    redis = single(world)
    return Scene(world, redis, Place("single", redis, [redis.primary.address]))


def _behind_a_name(world: World) -> Scene:
    redis = Replicated(world)
    proxy = world.proxy(redis.primary)
    return Scene(world, redis, Place("single", proxy, [f"{HOST}:{proxy.port}"]), proxy)


def _under_sentinel(world: World) -> Scene:
    redis = SentinelGroup(world)
    return Scene(world, redis, Place("sentinel", redis, [s.address for s in redis.sentinels]))


def _in_a_cluster(world: World) -> Scene:
    redis = Cluster(world, replicas=1)
    return Scene(world, redis, Place("cluster", redis, [s.address for s in redis.servers]))


def moment_when(condition: Callable[[], Any]) -> float:
    """Finer than wait_until, which backs off to 50 ms."""
    deadline = now() + PATIENCE
    while now() < deadline:
        with contextlib.suppress(RedisError):
            if condition():
                return now()
        time.sleep(0.002)
    raise BenchError("Redis did not come back")


def restart(server: Any, snapshot: bytes | None = None) -> float:
    server.kill()
    time.sleep(DOWNTIME)
    server.restart(snapshot, wait=False)
    return moment_when(server.client.ping)


def _start_pods(scene: Scene, part: str) -> None:
    """Sidelock's has a new sidecar, while the one that had that part runs on."""
    scene.place.pods.pop(part, None)
    scene.play(part)


def _restart_empty(scene: Scene) -> float:
    return restart(scene.primary)


def _restart_whole(scene: Scene) -> float:
    return restart(scene.primary, scene.primary.snapshot())


def _flush(scene: Scene) -> None:
    scene.primary.client.flushall()


def _fail_over(scene: Scene) -> None:
    scene.redis.fail_over(scene.primary)


def _move_name(scene: Scene) -> None:
    """Redis swaps the two roles, the name follows, and the connections are closed."""
    [replica] = scene.redis.replicas
    ask(scene.primary, "FAILOVER")
    moment_when(lambda: is_primary(replica))
    scene.proxy.target = replica
    scene.proxy.cut()


def _move_name_only(scene: Scene) -> None:
    """The old primary stays up and keeps its connections. A new pod finds the new one."""
    [replica] = scene.redis.replicas
    ask(replica, "REPLICAOF", "NO", "ONE")
    scene.proxy.target = replica
    _start_pods(scene, "rival")


def _kill_primary(scene: Scene) -> float:
    redis, primary = scene.redis, scene.primary
    [replica] = redis.replicas_of(primary) if isinstance(redis, Cluster) else redis.replicas
    redis.detect_failures_in(DETECTION)
    primary.kill()
    if isinstance(redis, Cluster):
        return moment_when(lambda: is_primary(replica))
    # A Sentinel sees up to a second later that its order was carried out, and only then tells.
    return moment_when(lambda: replica in map(redis.named_by, redis.sentinels))


def _move_slot(scene: Scene) -> None:
    target = next(each for each in scene.redis.primaries if each is not scene.primary)
    scene.redis.migration(TAG, target).finish()


def _start_pod(scene: Scene) -> None:
    _start_pods(scene, "probe")


def _restart_sidecar(scene: Scene) -> None:
    """The holder's, which then serves the probe too."""
    pods = scene.place.pods
    pods["probe"] = pods["hold"]
    pods["probe"].kill()
    scene.play("probe")


def _restart_beside_frozen_pod(scene: Scene) -> float:
    pod = scene.world.sidecar(scene.place.target, **DEFAULT_SETTINGS)
    session = pod.session()
    session.unlock(session.acquire("frozen"))
    pod.pause()
    return restart(scene.primary)


@dataclass(frozen=True)
class Outage:
    set_up: Callable[[World], Scene]
    strike: Callable[[Scene], float | None]
    aftermath: float = 3  # for how long the pods are watched at least
    starts_probe: bool = False


OUTAGES = {
    "failover-restart-empty": Outage(_alone, _restart_empty),
    "failover-restart-whole": Outage(_alone, _restart_whole),
    "failover-flush": Outage(_alone, _flush),
    # The Sentinels demote the old primary only some 10 s later.
    "failover-planned-sentinel": Outage(_under_sentinel, _fail_over, aftermath=15),
    "failover-planned-cluster": Outage(_in_a_cluster, _fail_over),
    "failover-planned-name": Outage(_behind_a_name, _move_name),
    # By then a lock that is renewed only on the old primary has expired on the new one.
    "failover-name-only": Outage(_behind_a_name, _move_name_only, aftermath=32),
    "failover-killed-sentinel": Outage(_under_sentinel, _kill_primary),
    "failover-killed-cluster": Outage(_in_a_cluster, _kill_primary),
    "failover-slot": Outage(_in_a_cluster, _move_slot),
    "failover-new-pod": Outage(_alone, _start_pod, starts_probe=True),
    "failover-new-sidecar": Outage(_alone, _restart_sidecar, starts_probe=True),
    "failover-frozen": Outage(_alone, _restart_beside_frozen_pod),
}
