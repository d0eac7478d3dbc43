"""A real redis-server on loopback."""

import os

import redis

from support.clock import Clock
from support.process import Process
from support.waiting import PATIENCE, wait_until

DEFAULT_BINARY = os.environ.get("SIDELOCK_TEST_REDIS", "redis-server")


class RedisServer(Process):
    """`arguments` are the server's own, and `config` is text for its configuration file.

    `client` is a redis-py client that speaks text; `client_options` are added to its settings.
    A `steppable` server has a `clock`.
    """

    host = "127.0.0.1"

    def __init__(
        self,
        folder,
        port,
        arguments=(),
        binary=None,
        config="",
        client_options=None,
        steppable=False,
    ):
        self.folder = folder
        self.port = port
        self.clock = Clock(folder / "clock") if steppable else None
        if self.clock:
            config += f"\n{self.clock.config}"
        self.config_path = folder / "redis.conf"
        self.config_path.write_text(f"bind {self.host}\nport {port}\ndir {folder}\n{config}\n")
        unsaved = [] if "--sentinel" in arguments else ["--save", ""]
        command = [binary or DEFAULT_BINARY, self.config_path, *unsaved, *arguments]
        super().__init__(command, folder / "log", self.clock and self.clock.env)
        self._client_options = client_options or {}
        self.client = self.connect()

    @property
    def address(self):
        return f"{self.host}:{self.port}"

    @property
    def url(self):
        return f"redis://{self.address}"

    @property
    def flags(self):
        """What points a sidecar here."""
        return ["--redis", self.url]

    def connect(self, **options):
        """Another client."""
        usual = {"host": self.host, "port": self.port, "socket_timeout": PATIENCE}
        return redis.Redis(**(usual | {"decode_responses": True} | self._client_options | options))

    def start(self, wait=True):
        """Starts it, with whatever snapshot its folder holds."""
        super().start()
        self.client.connection_pool.disconnect()
        if wait:
            wait_until(self._answers, "Redis to answer", ignoring=redis.ConnectionError)
        return self

    def _answers(self):
        assert self.running, f"Redis ended:\n{self.log}"
        try:
            return self.client.ping()
        except (redis.AuthenticationError, redis.ResponseError):
            return True

    def snapshot(self):
        """Its data as it is now, for restart()."""
        self.client.save()
        return (self.folder / "dump.rdb").read_bytes()

    def restart(self, snapshot=None, wait=True):
        """Kills it, and starts it empty or from a snapshot."""
        self.kill()
        dump = self.folder / "dump.rdb"
        dump.unlink(missing_ok=True)
        if snapshot is not None:
            dump.write_bytes(snapshot)
        self.start(wait)

    def calls(self, *commands):
        """How often it has run these commands."""
        stats = self.client.info("commandstats")
        return sum(stats.get(f"cmdstat_{name.lower()}", {"calls": 0})["calls"] for name in commands)

    def script_calls(self):
        return self.calls("eval", "evalsha")

    def lock_keys(self):
        """Its keys, less Sidelock's own records, whose number does not grow with the names."""
        return sorted(key for key in self.client.scan_iter(count=1000) if "__sidelock__" not in key)

    def close(self):
        self.client.connection_pool.disconnect()
        super().close()
