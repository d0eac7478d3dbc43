"""Real replicas, Sentinel groups, Clusters and Redlock quorums on loopback.

Each has `flags` for world.sidecar(), `servers`, `primaries` and `primary_of(key)`. Members start
with files that already describe the group, so none has to be discovered. With a `network`, they
know each other by its doors, and can be partitioned. `config` is added to each data server's,
and they take `client_options` and `steppable` as a RedisServer does.
"""

import functools
import re
import secrets
import subprocess

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.crc import key_slot

from support.ports import CLUSTER_BUS_OFFSET
from support.redis_server import DEFAULT_BINARY, RedisServer
from support.waiting import wait_until

HOST = RedisServer.host
# Long enough that load alone brings no failover. Tests of failover call detect_failures_in().
DETECTION = 20.0
FAST_REPLICATION = "repl-diskless-sync-delay 0\n"


def ask(server, *words):
    """A command's reply, without redis-py's parsing of it."""
    pool = server.client.connection_pool
    connection = pool.get_connection(words[0])
    try:
        connection.send_command(*words)
        return connection.read_response()
    finally:
        pool.release(connection)


def pairs(reply):
    return dict(zip(reply[::2], reply[1::2], strict=True))


def is_primary(server):
    return server.running and ask(server, "ROLE")[0] == "master"


def wait_for_replicas(primary, count):
    """Until that many have acknowledged a write, which a new replica takes up to a second to do."""

    def acknowledged():
        writes = primary.client.pipeline(transaction=False)
        writes.publish("replicas", "are you there")
        writes.execute_command("WAIT", count, 100)
        online = primary.client.info("replication")
        states = [value["state"] for value in online.values() if isinstance(value, dict)]
        return states.count("online") >= count and writes.execute()[-1] >= count

    wait_until(acknowledged, f"{count} replicas")


@functools.cache
def _version(binary):
    banner = subprocess.check_output([binary, "--version"], text=True)
    return tuple(map(int, re.search(r"v=(\d+)\.(\d+)", banner).groups()))


def _configure(server, text):
    with server.config_path.open("a") as config:
        config.write(text + "\n")


def _start_all(servers):
    for server in servers:
        server.start(wait=False)
    for server in servers:
        wait_until(server.client.ping, "Redis to answer", ignoring=redis.ConnectionError)


class Topology:
    def __init__(self, world, binary=None, network=None, **server_settings):
        self.world = world
        self.network = network
        self.servers = []
        self._binary = binary
        self._config = server_settings.pop("config", "")
        self._server_settings = server_settings

    def _member(self, *arguments, **settings):
        """Not started yet. Its `public_port` is the one by which the others know it."""
        server = self.world.redis(*arguments, start=False, binary=self._binary, **settings)
        server.door = self.network.door(server, server.port) if self.network else None
        server.public_port = (server.door or server).port
        return server

    def _server(self, config=""):
        server = self._member(
            config=f"{FAST_REPLICATION}{config}\n{self._config}",
            **self._server_settings,
        )
        _configure(server, f"replica-announce-port {server.public_port}")
        self.servers.append(server)
        return server

    def server_at(self, port):
        return next(server for server in self.servers if server.public_port == int(port))

    @property
    def flags(self):
        return ["--redis", self.url]


class Replicated(Topology):
    """A primary behind a plain address. Nothing fails over by itself."""

    def __init__(self, world, binary=None, replicas=1, **settings):
        super().__init__(world, binary, **settings)
        first = self._server()
        for _ in range(replicas):
            self._server(f"replicaof {HOST} {first.public_port}")
        first.start()
        _start_all(self.servers[1:])
        wait_for_replicas(first, replicas)

    @property
    def primary(self):
        return self.servers[0]

    @property
    def primaries(self):
        return [self.primary]

    @property
    def replicas(self):
        return [server for server in self.servers if server is not self.primary]

    def primary_of(self, key):
        return self.primary

    @property
    def url(self):
        return f"redis://{HOST}:{self.primary.public_port}"


class SentinelGroup(Replicated):
    """`host` is how the Sentinels name the primary. `sentinel_config` is added to theirs."""

    name = "locks"

    def __init__(self, world, binary=None, sentinels=3, host=HOST, sentinel_config="", **settings):
        sentinel_options = settings.pop("sentinel_client_options", None)
        super().__init__(world, binary, **settings)
        self.sentinels = [
            self._member("--sentinel", client_options=sentinel_options) for _ in range(sentinels)
        ]
        for sentinel in self.sentinels:
            sentinel.id = secrets.token_hex(20)
        for sentinel in self.sentinels:
            _configure(sentinel, "\n".join([*self._lines(sentinel, host), sentinel_config]))
        _start_all(self.sentinels)
        self.wait_until_whole(self.servers[0])

    def _lines(self, sentinel, host):
        first, *replicas = self.servers
        quorum = len(self.sentinels) // 2 + 1
        yield f"sentinel myid {sentinel.id}"
        yield f"sentinel announce-port {sentinel.public_port}"
        if host != HOST:
            yield "sentinel resolve-hostnames yes\nsentinel announce-hostnames yes"
        yield f"sentinel monitor {self.name} {host} {first.public_port} {quorum}"
        yield f"sentinel down-after-milliseconds {self.name} {int(DETECTION * 1000)}"
        yield f"sentinel failover-timeout {self.name} 3000"
        for replica in replicas:
            yield f"sentinel known-replica {self.name} {HOST} {replica.public_port}"
        for other in self.sentinels:
            if other is not sentinel:
                yield f"sentinel known-sentinel {self.name} {HOST} {other.public_port} {other.id}"

    def add_replica(self):
        primary = self.primary
        replica = self._server(f"replicaof {HOST} {primary.public_port}").start()
        wait_for_replicas(primary, len(self.servers) - 1)

        def known_to(sentinel):
            return len(ask(sentinel, "SENTINEL", "REPLICAS", self.name)) == len(self.servers) - 1

        wait_until(lambda: all(map(known_to, self.sentinels)), "the Sentinels' next INFO", 30)
        self.wait_until_whole(primary)
        return replica

    def named_by(self, sentinel):
        return self.server_at(ask(sentinel, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.name)[1])

    def wait_until_whole(self, primary):
        """Until each running Sentinel names it, and knows a replica that it could promote."""

        def whole(sentinel):
            replicas = map(pairs, ask(sentinel, "SENTINEL", "REPLICAS", self.name))
            linked = [each["flags"] == "slave" and each["master-link-status"] for each in replicas]
            return self.named_by(sentinel) is primary and (not linked or "ok" in linked)

        wait_until(lambda: all(whole(each) for each in self.sentinels if each.running))

    def wait_until_named(self, primary, sentinels=None):
        asked = sentinels or self.sentinels
        wait_until(lambda: all(self.named_by(each) is primary for each in asked))

    @property
    def primary(self):
        """As the last running Sentinel has it."""
        return self.named_by([each for each in self.sentinels if each.running][-1])

    @property
    def url(self):
        hosts = ",".join(f"{HOST}:{sentinel.public_port}" for sentinel in self.sentinels)
        return f"redis+sentinel://{hosts}/{self.name}"

    def detect_failures_in(self, seconds):
        for sentinel in self.sentinels:
            setting = ("down-after-milliseconds", int(seconds * 1000))
            ask(sentinel, "SENTINEL", "SET", self.name, *setting)

    def fail_over(self, primary):
        """A planned failover. Returns the new primary."""
        wait_until(
            lambda: ask(self.sentinels[-1], "SENTINEL", "FAILOVER", self.name),
            ignoring=redis.ResponseError,
        )
        return self.wait_for_successor(primary)

    def wait_for_successor(self, primary):
        return wait_until(lambda: self.primary is not primary and self.primary, "a failover", 40)


class Cluster(Topology):
    """Its URL names one seed. `replicas` is for each shard."""

    def __init__(self, world, binary=None, shards=3, replicas=0, **settings):
        super().__init__(world, binary, **settings)
        layout = {}
        for shard in range(shards):
            primary = self._node()
            slots = f"{shard * SLOTS // shards}-{(shard + 1) * SLOTS // shards - 1}"
            # From 7.2 on, a node that is in no shard crashes on its first sharded message.
            tag = f",,shard-id={secrets.token_hex(20)}" * (
                _version(binary or DEFAULT_BINARY) >= (7, 2)
            )
            layout[primary] = tag, f"master - 0 0 {shard + 1} connected {slots}"
            for _ in range(replicas):
                layout[self._node()] = tag, f"slave {primary.id} 0 0 {shard + 1} connected"
        for server in self.servers:
            lines = [
                f"{node.id} {HOST}:{node.public_port}@{node.bus_port}{tag} "
                f"{'myself,' if node is server else ''}{role}"
                for node, (tag, role) in layout.items()
            ]
            lines.append(f"vars currentEpoch {shards} lastVoteEpoch 0\n")
            (server.folder / "nodes.conf").write_text("\n".join(lines))
        _start_all(self.servers)
        self.wait_until_up()
        for primary in self.primaries:
            wait_for_replicas(primary, replicas)

    def _node(self):
        node = self._server(
            f"cluster-enabled yes\ncluster-node-timeout {int(DETECTION * 1000)}\n"
            "cluster-require-full-coverage no\ncluster-replica-validity-factor 0\n"
            "cluster-allow-replica-migration no"
        )
        node.id = secrets.token_hex(20)
        node.bus_port = node.port + CLUSTER_BUS_OFFSET
        if self.network:
            node.bus_port = self.network.door(node, node.bus_port).port
            _configure(
                node, f"cluster-announce-ip {HOST}\ncluster-announce-port {node.public_port}"
            )
            _configure(node, f"cluster-announce-bus-port {node.bus_port}")
        return node

    def wait_until_up(self):
        def up(server):
            return "cluster_state:ok" in ask(server, "CLUSTER", "INFO")

        wait_until(lambda: all(up(each) for each in self.servers if each.running), "the Cluster")

    def _ranges(self, witness=None):
        witness = witness or [server for server in self.servers if server.running][-1]
        by_id = {server.id: server for server in self.servers}
        return [
            (range(first, last + 1), by_id[primary[2]])
            for first, last, primary, *_ in ask(witness, "CLUSTER", "SLOTS")
        ]

    @property
    def primaries(self):
        """As the last running node has it, by lowest slot."""
        ordered = sorted(self._ranges(), key=lambda each: each[0].start)
        return list(dict.fromkeys(server for _, server in ordered))

    def primary_of(self, key, witness=None):
        slot = key_slot(key if isinstance(key, bytes) else key.encode())
        return next(server for slots, server in self._ranges(witness) if slot in slots)

    def slots_of(self, primary):
        return [slot for slots, server in self._ranges() if server is primary for slot in slots]

    def replicas_of(self, primary):
        running = [server for server in self.servers if server.running and server is not primary]
        roles = {server: ask(server, "ROLE") for server in running}
        following = ["slave", HOST, primary.public_port]
        return [server for server, role in roles.items() if role[:3] == following]

    @property
    def url(self):
        return f"redis://{HOST}:{self.servers[0].public_port}"

    def detect_failures_in(self, seconds, servers=None):
        for server in servers or self.servers:
            server.client.config_set("cluster-node-timeout", int(seconds * 1000))

    def fail_over(self, primary):
        """A planned failover. Returns the new primary."""
        replica = self.replicas_of(primary)[0]
        ask(replica, "CLUSTER", "FAILOVER")
        wait_until(lambda: is_primary(replica) and not is_primary(primary), "a failover")
        return replica

    def add_primary(self):
        """One without slots."""
        node = self._node().start()
        node.id = ask(node, "CLUSTER", "MYID")
        for other in self.servers[:-1]:
            ask(other, "CLUSTER", "MEET", HOST, node.public_port, node.bus_port)
            ask(node, "CLUSTER", "MEET", HOST, other.public_port, other.bus_port)
        wait_until(
            lambda: all(
                other.id in ask(node, "CLUSTER", "NODES")
                and node.id in ask(other, "CLUSTER", "NODES")
                for other in self.servers
            )
        )
        self.wait_until_up()
        return node

    def wait_until_agreed(self):
        """An importer that lags in gossip takes too low an epoch, and can lose the slot again."""

        def epochs(server):
            lines = (line.split() for line in ask(server, "CLUSTER", "NODES").splitlines())
            return frozenset((line[0], line[6], *line[8:]) for line in lines if "master" in line[2])

        running = [server for server in self.servers if server.running and is_primary(server)]
        wait_until(lambda: len({epochs(server) for server in running}) == 1, "the nodes to agree")

    def migration(self, key, target):
        """Begins to move the slot of `key`, as `redis-cli --cluster reshard` would."""
        return Migration(self, key_slot(key.encode()), self.primary_of(key), target)


class Migration:
    def __init__(self, cluster, slot, source, target):
        self.slot, self.source, self.target = slot, source, target
        self._cluster = cluster
        ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)

    def keys_left(self):
        return ask(self.source, "CLUSTER", "GETKEYSINSLOT", self.slot, 1000)

    def move(self, *keys):
        ask(self.source, "MIGRATE", HOST, self.target.port, "", 0, 10000, "KEYS", *keys)

    def finish(self):
        while keys := self.keys_left():
            self.move(*keys)
        for server in dict.fromkeys([self.target, self.source, *self._cluster.primaries]):
            if is_primary(server):
                ask(server, "CLUSTER", "SETSLOT", self.slot, "NODE", self.target.id)


class Redlock(Topology):
    """Independent servers that vote."""

    def __init__(self, world, binary=None, count=5, **settings):
        super().__init__(world, binary, **settings)
        _start_all([self._server() for _ in range(count)])
        self.primaries = self.servers

    def primary_of(self, key):
        return self.servers[0]

    @property
    def flags(self):
        urls = [f"redis://{HOST}:{server.public_port}" for server in self.servers]
        return ["--redlock", *(word for url in urls for word in ("--redis", url))]


def single(world, binary=None, **settings):
    return Replicated(world, binary, replicas=0, **settings)


TOPOLOGIES = {
    "single": single,
    "replica": Replicated,
    "sentinel": SentinelGroup,
    "cluster": Cluster,
    "redlock": Redlock,
}
