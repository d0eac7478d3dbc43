"""The servers, sidecars and drivers of a run. Each starts when it is first needed."""

import itertools
import socket
import statistics
import subprocess
import time
import types
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bench.cores import Cores
from bench.drivers import PATIENCE, CommandDriver, Driver
from bench.rows import DELAYS_MS, Contender, Row, Words
from support.api import pb
from support.paths import BUILD, program
from support.topologies import TOPOLOGIES
from support.transport import DisconnectedError
from support.waiting import wait_until
from support.world import World

# A container's log is a pipe too. A file would grow by gigabytes.
TO_A_READER = ["bash", "-c", 'exec "$@" 2> >(exec cat >/dev/null)', "bash"]


def wait_out_first_use(sidecars: list[Any]) -> None:
    """Until they grant, which takes --settle on a Redis that Sidelock has never used."""
    for sidecar in sidecars:
        wait_until(sidecar.status, "a sidecar's socket", PATIENCE, (OSError, DisconnectedError))
        sidecar.wait_for_state(pb.REDIS_STATE_READY, PATIENCE)
        sidecar.hang_up_clients()


@dataclass
class Site:
    """One Redis, of any topology."""

    target: Any  # what World.sidecar takes
    servers: list[Any]
    address: str = ""  # for the peers
    sidecars: list[Any] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # for World.sidecar
    proxy: Any = None
    ping_ms: float = 0  # through the proxy

    @property
    def pids(self) -> list[int]:
        return [each.pid for each in (*self.servers, self.proxy) if each]

    def round_trip_ms(self) -> float:
        host, port = self.address.split(":")
        times = []
        with socket.create_connection((host, int(port))) as connection:
            for _ in range(100):
                start = time.perf_counter()
                connection.send(b"PING\r\n")
                connection.recv(16)
                times.append(time.perf_counter() - start)
        return statistics.median(times) * 1000


class Stage:
    """Sidelock's programs are those in `build`."""

    def __init__(self, world: World, cores: Cores, build: Path = BUILD) -> None:
        self.world = world
        self.cores = cores
        self._build = build
        self._sites: dict[str, Site] = {}
        self._drivers: dict[str, Driver | CommandDriver] = {"command": CommandDriver(build)}
        self.warmed_up: set[tuple[str, str]] = set()  # drivers, with their libraries
        self._job_numbers = itertools.count(1)

    def site(self, name: str) -> Site:
        """One server on loopback is "near", and the same behind the delay proxy is "far" or
        "distant". "crowded" is a distant server of its own. The others are on loopback: "replica",
        "cluster", "tls" and "redlock". "logged" is "near" with sidecars that have --log-leases,
        "fleet" is a server for a row with many sidecars, and "jobs" one with a single sidecar, as
        every sidecar hears of each job's success."""
        if name not in self._sites:
            self._sites[name] = self._start_site(name)
        return self._sites[name]

    def _start_site(self, name: str) -> Site:
        if name in ("near", "fleet", "jobs"):
            server = self.world.redis()
            return Site(server, [server], server.address)
        if name == "logged":
            options = {"log_leases": True, "wrapper": TO_A_READER}
            return replace(self.site("near"), sidecars=[], options=options)
        if name == "crowded":
            server = self.world.redis("--enable-debug-command", "local")
            return self._behind_proxy(Site(server, [server], server.address), DELAYS_MS[name])
        if name in DELAYS_MS:
            return self._behind_proxy(self.site("near"), DELAYS_MS[name])
        if name == "tls":
            return self._start_tls_site()
        topology = TOPOLOGIES[name](self.world)
        return Site(topology, topology.servers, "+".join(each.address for each in topology.servers))

    def _behind_proxy(self, near: Site, delay_ms: float) -> Site:
        """The proxy's own hops and wake-ups are measured once, and taken off its delay."""
        [server] = near.servers

        def start(delay_ms: float) -> Site:
            command = (program("bench-delay-proxy"), server.port, round(delay_ms * 1000))
            proxy = self.world.spawn(*command, stdout=subprocess.PIPE)
            address = f"{server.host}:{int(proxy.popen.stdout.readline())}"
            site = Site(f"redis://{address}", [server], address, proxy=proxy)
            self.cores.place(self.cores.forced or "apart", redis=site.pids)
            site.ping_ms = site.round_trip_ms()
            return site

        excess = start(delay_ms).ping_ms - near.round_trip_ms() - delay_ms
        return start(delay_ms - min(max(excess, 0), delay_ms / 5))

    def _start_tls_site(self) -> Site:
        port = self.world.port()
        certificate, key = (self.world.folder / f"{port}.{kind}" for kind in ("crt", "key"))
        request = "openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=bench -addext"
        files = ("-out", certificate, "-keyout", key)
        self.world.run(*request.split(), "subjectAltName=IP:127.0.0.1", *files).check_returncode()
        server = self.world.redis(
            config=f"tls-port {port}\ntls-auth-clients no\n"
            f"tls-cert-file {certificate}\ntls-key-file {key}"
        )
        flags = ["--redis", f"rediss://{server.host}:{port}", "--redis-ca", certificate]
        return Site(types.SimpleNamespace(flags=flags), [server])

    def new_sidecar(self, site: Site) -> Any:
        """`--settle 0` spares it the wait at a Redis's first use, and changes no lock's path."""
        binary = self._build / "bin/sidelockd"
        sidecar = self.world.sidecar(site.target, wait=None, binary=binary, **site.options)
        wait_out_first_use([sidecar])
        return sidecar

    def sidecars(self, site: Site, count: int) -> list[Any]:
        while len(site.sidecars) < count:
            site.sidecars.append(self.new_sidecar(site))
        return site.sidecars[:count]

    def new_driver(self, kind: str) -> Driver:
        return Driver(self.world, kind, self._build)

    def driver(self, kind: str) -> Driver | CommandDriver:
        if kind not in self._drivers:
            self._drivers[kind] = self.new_driver(kind)
        return self._drivers[kind]

    def pods(self, row: Row, contender: Contender) -> list[str]:
        site = self.site(contender.site or row.site)
        if contender.ours:
            return [str(sidecar.socket) for sidecar in self.sidecars(site, row.pods)]
        return [site.address] * row.pods

    def job(self, row: Row, contender: Contender) -> Words:
        """A new name for each job keeps it clear of whatever the last one left."""
        words: Words = {
            "name": f"bench-{next(self._job_numbers)}",
            "pods": ",".join(self.pods(row, contender)),
        }
        words |= row.words | contender.words
        if "stock" in words:
            words["stock"] = self.site(row.site).address
        return words
