"""What is measured. A row is a kind of work, and its contenders take turns at it.

`words` are those of a driver's job: see c/job.h.
"""

from dataclasses import dataclass, field, replace

Words = dict[str, str | int | float]
DELAYS_MS = {"far": 0.5, "distant": 2, "crowded": 2}  # by site


@dataclass(frozen=True)
class Contender:
    key: str
    driver: str  # "command", or a kind of drivers.Driver
    words: Words
    site: str = ""  # in place of the row's
    is_floor: bool = False  # shows the least that a lock can cost, and is no peer

    @property
    def ours(self) -> bool:
        return self.words["lock"] == "sidelock"

    @property
    def is_peer(self) -> bool:
        return not self.ours and not self.is_floor

    def variant(self, key: str, **words: str | int) -> "Contender":
        return replace(self, key=key, words=self.words | words)


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    contenders: list[Contender]
    words: Words = field(default_factory=dict)
    site: str = "near"  # see Stage.site
    pods: int = 1
    stretch: float = 1  # of a round's seconds
    most_rounds: int = 0  # for a row whose one turn takes long
    is_pinned: bool = True
    watchers: int = 0  # of the row's name
    background: Words = field(default_factory=dict)  # a job whose standing leases outlast the row

    @property
    def placement(self) -> str:
        """See cores.py. A Redis behind the delay proxy stands for another machine."""
        if not self.is_pinned:
            return "free"
        return "apart" if self.site in DELAYS_MS else "together"


# A polling lock is fastest with a short delay when Redis is far, because some poller is always
# about to ask, and with a long one on loopback, because the winner is left alone. Both run.
EAGER = {"retry_min_us": 0, "retry_max_us": 2_000}
PATIENT = {"retry_min_us": 50_000, "retry_max_us": 250_000}  # redsync's default

SIDELOCK = Contender("sidelock", "c", {"lock": "sidelock"})
SIDELOCK_ASYNC = SIDELOCK.variant("sidelock-async", style="async", callers=64)
SIDELOCK_NOWAIT = SIDELOCK.variant("sidelock-nowait", style="nowait")
SIDELOCK_GRPC = Contender("sidelock-grpc", "go", {"lock": "sidelock"})
SIDELOCK_COMMAND = Contender("sidelock-command", "command", {"lock": "sidelock"})
REDISSON = Contender("redisson", "java", {"lock": "redisson"})
REDSYNC = Contender("redsync", "go", {"lock": "redsync", **PATIENT})
RUEIDISLOCK = Contender("rueidislock", "go", {"lock": "rueidislock"})
HIREDIS = Contender("hiredis", "c", {"lock": "hiredis", **PATIENT})

PEERS = [REDISSON, REDSYNC, RUEIDISLOCK, HIREDIS]
CONTENDING = [
    SIDELOCK,
    *PEERS,
    REDSYNC.variant("redsync-eager", **EAGER),
    HIREDIS.variant("hiredis-eager", **EAGER),
]
# Goroutines are Go's way to have calls in flight.
IN_FLIGHT = [
    SIDELOCK_ASYNC,
    REDISSON.variant("redisson-async", style="async"),
    REDSYNC,
    RUEIDISLOCK,
    replace(HIREDIS.variant("hiredis-pipelined", style="async"), is_floor=True),
]
TOPOLOGIES = [SIDELOCK] + [
    replace(SIDELOCK, key=f"sidelock-{site}", site=site) for site in ("replica", "cluster", "tls")
]


def _hot(key: str, title: str, site: str, pods: int, callers: int, **words: int) -> Row:
    job: Words = {"hot": 1, "capacity": 1, "callers": callers, **words}
    return Row(key, title, CONTENDING, job, site, pods, stretch=2)


def _longer(row: Row) -> Row:
    """For a goal about the worst wait, which cannot exceed the round."""
    return replace(row, stretch=5)


def _own(key: str, title: str, contenders: list[Contender], callers: int, site: str) -> Row:
    return Row(key, title, contenders, {"callers": callers}, site)


def _together(key: str, title: str, **words: str | int) -> Row:
    return Row(key, title, [SIDELOCK, REDISSON], {"hot": 1, "callers": 16, **words}, pods=4)


COMPARISONS = [
    _longer(_hot("hot-far", "One hot lock, 4 pods of 16 threads, 0.5 ms", "far", 4, 64)),
    _hot("hot-near", "One hot lock, 4 pods of 16 threads, loopback", "near", 4, 64),
    _hot("stock", "The stock sale, 4 pods of 16 threads, 0.5 ms", "far", 4, 64, stock=1),
    _longer(_hot("pods-32", "One hot lock, 32 pods of one thread, 0.5 ms", "far", 32, 32)),
    _hot("stock-32", "The stock sale, 32 pods of one thread, 0.5 ms", "far", 32, 32, stock=1),
    replace(
        _hot("pods-2", "One hot lock, 2 pods of one thread, 0.5 ms", "far", 2, 2),
        contenders=[SIDELOCK],
    ),
    _own("async", "Own names, 64 calls in flight, loopback", IN_FLIGHT, 64, "near"),
    _own(
        "threads", "Own names, 64 threads, loopback", [SIDELOCK, SIDELOCK_GRPC, *PEERS], 64, "near"
    ),
    Row(
        "unpinned",
        "Own names, 64 callers, loopback, on any core",
        [SIDELOCK, SIDELOCK_ASYNC, REDSYNC],
        {"callers": 64},
        is_pinned=False,
    ),
    _own("async-far", "Own names, 64 calls in flight, 0.5 ms", IN_FLIGHT, 64, "far"),
    _own("one-far", "One thread, 0.5 ms", [SIDELOCK, SIDELOCK_NOWAIT, *PEERS], 1, "far"),
    _own("one-near", "One thread, loopback", [SIDELOCK, *PEERS], 1, "near"),
    Row(
        "names-20",
        "One free name, and 20 at once, 2 ms",
        [SIDELOCK, SIDELOCK.variant("sidelock-20", names=20)],
        site="distant",
    ),
    _own("topology-1", "Each topology, one thread", TOPOLOGIES, 1, "near"),
    _own("topology-64", "Each topology, 64 threads", TOPOLOGIES, 64, "near"),
    _own("redlock-1", "Redlock on five servers, one thread", [SIDELOCK, REDSYNC], 1, "redlock"),
    _own("redlock-64", "Redlock on five servers, 64 threads", [SIDELOCK, REDSYNC], 64, "redlock"),
    _together("shared-4", "Shared, 16 threads beside 4 holders", mode="shared", standing=4),
    _together(
        "shared-1000", "Shared, 16 threads beside 1,000 holders", mode="shared", standing=1000
    ),
    _together(
        "permits-4", "Permits, 16 threads beside 4 holders", mode="permits", standing=4, permits=20
    ),
    _together(
        "permits-1000",
        "Permits, 16 threads beside 1,000 holders",
        mode="permits",
        standing=1000,
        permits=1016,
    ),
    _together("permits-scarce", "4 permits for 16 threads", mode="permits", permits=4, capacity=4),
]


def _logged(key: str, title: str, contender: Contender, pods: int = 1, **words: int) -> Row:
    quiet = replace(contender, key="sidelock")
    logged = replace(contender, key="sidelock-logged", site="logged")
    return Row(f"log-{key}", title, [quiet, logged], dict(words), pods=pods)


LEASE_LOG = [
    _logged("one", "One thread", SIDELOCK),
    _logged("threads", "Own names, 64 threads", SIDELOCK, callers=64),
    _logged("async", "Own names, 64 calls in flight", SIDELOCK_ASYNC),
    _logged(
        "hot", "One hot lock, 4 pods of 16 threads", SIDELOCK, 4, hot=1, capacity=1, callers=64
    ),
]


def _language(
    key: str, title: str, contenders: list[Contender], eager: list[Contender]
) -> list[Row]:
    """A package beside the locks of its own language. The `eager` ones differ from the others only
    in how they wait, so they run only on the hot lock."""
    hot = _hot(f"lang-{key}-hot", f"{title}, one hot lock, 4 pods of 16 callers", "far", 4, 64)
    return [
        _own(f"lang-{key}-one", f"{title}, one caller", contenders, 1, "far"),
        _own(f"lang-{key}-own", f"{title}, own names, 64 callers", contenders, 64, "far"),
        replace(hot, contenders=contenders + eager),
    ]


def _threads_and_tasks(key: str, lock: str, **words: int) -> list[Contender]:
    threads = Contender(key, "python", {"lock": lock, **words})
    return [threads, threads.variant(f"{key}-asyncio", style="async")]


# redis-py sleeps for a fixed time: 100 ms by default, and here also for the mean of EAGER.
REDIS_PY = _threads_and_tasks("redis-py", "redis-py", retry_max_us=100_000)
REDIS_PY_EAGER = _threads_and_tasks("redis-py-eager", "redis-py", retry_max_us=1_000)

GO = [Contender("sidelock", "go", {"lock": "sidelock", "via": "package"}), REDSYNC, RUEIDISLOCK]

# With their default delays. That of redis-semaphore is a fixed time.
REDLOCK = Contender(
    "redlock", "node", {"lock": "redlock", "retry_min_us": 100_000, "retry_max_us": 300_000}
)
SEMAPHORE = Contender(
    "redis-semaphore", "node", {"lock": "redis-semaphore", "retry_max_us": 10_000}
)
NODE = [replace(SIDELOCK, driver="node"), REDLOCK, SEMAPHORE]
NODE_EAGER = [
    REDLOCK.variant("redlock-eager", **EAGER),
    SEMAPHORE.variant("redis-semaphore-eager", retry_max_us=1_000),
]

LANGUAGES = [
    *_language(
        "python", "Python", [*_threads_and_tasks("sidelock", "sidelock"), *REDIS_PY], REDIS_PY_EAGER
    ),
    *_language("java", "Java", [replace(SIDELOCK, driver="java"), REDISSON], []),
    *_language("go", "Go", GO, [REDSYNC.variant("redsync-eager", **EAGER)]),
    _own("lang-go-loopback", "Go, own names, 64 callers, on loopback instead", GO, 64, "near"),
    *_language("node", "Node", NODE, NODE_EAGER),
]

# These have procedures of their own, in special.py.
KILLED = Row("killed", "Holder killed, until the next pod holds", [SIDELOCK, *PEERS], pods=2)
IDLE = Row("idle", "An idle sidecar", [SIDELOCK])
HELD = Row("held", "100,000 leases held", [SIDELOCK], {"standing": 100_000})
CROWDED = Row(
    "list-crowded",
    "A list of 1,000 leases among 3 million other keys, 2 ms",
    [SIDELOCK],
    {"work": "list"},
    "crowded",
    background={"standing": 1000},
)

INTERFACES = {
    "C": SIDELOCK,
    "C, async": SIDELOCK_ASYNC,
    "gRPC": SIDELOCK_GRPC,
    "Command": SIDELOCK_COMMAND,
    "Python": replace(SIDELOCK, key="sidelock-python", driver="python"),
    "Go": replace(GO[0], key="sidelock-go"),
    "Java": replace(SIDELOCK, key="sidelock-java", driver="java"),
    "Node": replace(SIDELOCK, key="sidelock-node", driver="node"),
}
NO_PACKAGES = ("Python", "Go", "Java", "Node")


def _wide(key: str, title: str, *without: str, **words: str | int) -> Row:
    """`without` are the interfaces that cannot do this."""
    contenders = [each for label, each in INTERFACES.items() if label not in without]
    return Row(f"wide-{key}", title, contenders, dict(words), stretch=0.2, most_rounds=3)


def _on_one_name(row: Row, **standing: str | int) -> Row:
    """Another process holds `standing` leases on that name."""
    job = row.words | {"hot": 1, "name": row.key}
    return replace(row, words=job, background=standing)


def _beside(key: str, title: str, holders: int, **words: str | int) -> Row:
    row = _wide(f"{key}-{holders}", title.format(f"{holders:,}"), **words)
    return _on_one_name(row, standing=holders, permits_step=int(key == "limits"))


def _report(work: str, size: int, what: str, *without: str) -> Row:
    title = f"{work.title()}, with {size:,} {what}"
    row = _wide(f"{work}-{size}", title, "C, async", *without, work=work)
    if what == "sidecars":
        return replace(row, site="fleet", pods=size)
    if what == "holders":
        return _on_one_name(row, standing=size, mode="shared")
    return replace(row, background={"standing": size})


def _nested(key: str, title: str, depth: int, **words: str | int) -> Row:
    """The time is for one of the leases."""
    row = _wide(key, title, "Command", depth=depth, **words)
    if "inner" in words:
        row = replace(
            row, contenders=[each.variant(each.key, callers=1) for each in row.contenders]
        )
    return replace(row, most_rounds=1) if depth >= 100 else row


def _many(leases: int) -> Row:
    row = _nested(f"leases-{leases}", f"{leases:,} leases at once, by 50 callers", leases // 50)
    return replace(row, contenders=[each.variant(each.key, callers=50) for each in row.contenders])


def _watched(watchers: int) -> Row:
    row = _wide(f"watched-{watchers}", f"A lock that {watchers} watch", "C, async")
    return replace(_on_one_name(row), watchers=watchers)


def _plain(key: str, title: str, site: str, **words: int) -> list[Row]:
    usual = replace(_wide(key, title, **words), site=site)
    crowded = [
        each.variant(each.key, callers=10 * int(each.words.get("callers", 1)))
        for each in usual.contenders
    ]
    tenfold = _wide(f"{key}-x10", f"{title}, ten times the callers", **words)
    return [usual, replace(tenfold, site=site, contenders=crowded)]


HOLDERS, LEASES = (100, 1000), (1000, 10_000)
WIDE = [
    *_plain("plain", "A plain lock", "near"),
    *_plain("tls", "TLS", "tls"),
    *_plain("cluster", "Cluster", "cluster"),
    *_plain("redlock", "Redlock", "redlock"),
    *_plain("once", "A job that succeeds once", "jobs", once_ms=5000),
    *(_wide(f"bytes-{size}", f"A name of {size:,} bytes", name_bytes=size) for size in (100, 1000)),
    *(
        _wide(f"value-{size}", f"A value of {size:,} bytes", value_bytes=size)
        for size in (100, 1000)
    ),
    *(_wide(f"names-{count}", f"{count} names at once", names=count) for count in (2, 20)),
    *(_beside("shared", "Shared, beside {} holders", each, mode="shared") for each in HOLDERS),
    *(
        _beside(key, title, holders, mode="permits", permits=holders + 64)
        for key, title in (
            ("permits", "Permits, beside {} holders"),
            ("limits", "Permits, beside {} different limits"),
        )
        for holders in HOLDERS
    ),
    *(_watched(watchers) for watchers in (2, 20)),
    *(
        _nested(f"read-in-write-{n}", f"A write lock, with {n} reads inside", n + 1, inner="shared")
        for n in (2, 20)
    ),
    *(_nested(f"re-entry-{n}", f"{n:,} re-entries", n, inner="exclusive") for n in LEASES),
    *(_many(leases) for leases in (10_000, 100_000)),
    *(_report("inspect", holders, "holders") for holders in (10, 100)),
    *(_report("watch", holders, "holders", "Command") for holders in (10, 100)),
    *(_report("status", leases, "leases") for leases in LEASES),
    *(_report(work, n, "leases", *NO_PACKAGES) for work in ("list", "top") for n in LEASES),
    *(_report("pods", sidecars, "sidecars", *NO_PACKAGES) for sidecars in (5, 50)),
]


def _failover(key: str, title: str, peers: bool = True) -> Row:
    return Row(f"failover-{key}", title, [SIDELOCK, *([REDISSON, REDSYNC] if peers else [])])


# What happens in each is in outages.py.
FAILOVERS = [
    _failover("restart-empty", "Redis restarts empty; from when it answers"),
    _failover("restart-whole", "Redis restarts with its data; from when it answers"),
    _failover("flush", "FLUSHALL"),
    _failover("planned-sentinel", "Planned failover, Sentinel"),
    _failover("planned-cluster", "Planned failover, Cluster"),
    _failover("planned-name", "Planned failover, a moved name"),
    _failover("name-only", "A name moves, and the old primary keeps its clients"),
    _failover("killed-sentinel", "Primary killed, Sentinel; from when one names the successor"),
    _failover("killed-cluster", "Primary killed, Cluster; from the promotion"),
    _failover("slot", "A slot moves"),
    _failover("new-pod", "A pod starts; until its first grant"),
    _failover("new-sidecar", "The holder's sidecar restarts; until its first grant", peers=False),
    _failover("frozen", "Redis restarts empty, and a pod is frozen", peers=False),
]

ROWS = [*COMPARISONS, *LEASE_LOG, *LANGUAGES, KILLED, IDLE, HELD, CROWDED, *WIDE, *FAILOVERS]
