"""Everything that one test starts. docs/testing.md has an example."""

import collections
import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.mimic import Mimic
from support.ports import reserved_port
from support.process import SANITIZER_REPORT, Process, reaper
from support.proxy import Proxy
from support.redis_server import RedisServer
from support.sidecar import Sidecar
from support.waiting import PATIENCE

LOG_TAIL = 6000


class World(contextlib.ExitStack):
    """Ends what it started in reverse order. It prints the logs, which pytest shows on failure."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="", dir=reaper().folder))
        self.folder.chmod(0o755)
        self.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self._counts = collections.Counter()

    def _name(self, kind):
        self._counts[kind] += 1
        return f"{kind}-{self._counts[kind]}"

    def adopt(self, process):
        """Makes a Process end with the test."""
        process.log_path.touch()
        label = process.log_path.relative_to(self.folder)
        self.callback(lambda: print(f"--- {label}\n{process.log[-LOG_TAIL:]}"))
        self.callback(process.close)
        return process

    def port(self):
        return self.enter_context(reserved_port())

    def redis(self, *arguments, start=True, port=None, **settings):
        """A RedisServer, which see for `binary`, `config`, `client_options` and `steppable`."""
        folder = self.folder / self._name("redis")
        folder.mkdir()
        server = self.adopt(RedisServer(folder, port or self.port(), arguments, **settings))
        return server.start() if start else server

    def proxy(self, target):
        """A fault Proxy in front of anything that has a `port`."""
        return self.enter_context(contextlib.closing(Proxy(self.port(), target)))

    def mimic(self, target, provider):
        """A Mimic that answers as the Provider does, for anything that has a `port`."""
        return self.enter_context(contextlib.closing(Mimic(self.port(), target, provider)))

    def sidecar(self, redis, *arguments, wait="ready", env=None, wrapper=(), binary=None, **flags):
        """A Sidecar, named pod-1, pod-2 and so on.

        `redis` is a URL, anything that has `flags` (a server, a proxy, a topology), or None.
        Keywords become flags; settle is 0 unless given, and None leaves a flag out.
        """
        name = self._name("pod")
        where = ["--redis", redis] if isinstance(redis, str) else redis.flags if redis else []
        flags = {"socket": self.folder / f"{name}.sock", "identity": name, "settle": "0"} | flags
        log_path = self.folder / f"{name}.log"
        sidecar = Sidecar(log_path, [*where, *arguments], flags, env, wrapper, binary)
        return self.adopt(sidecar).start(wait)

    def tcp_sidecar(self, **options):
        """A Sidecar with --dev, whose `address` is on loopback. A restart empties its Redis."""
        env = {"TMPDIR": self.folder} | options.pop("env", {})
        return self.sidecar(None, dev=True, listen=f"127.0.0.1:{self.port()}", env=env, **options)

    def spawn(self, *command, env=None, **options):
        """Any program, as a Process. `options` are Popen's."""
        log_path = self.folder / f"{self._name(Path(command[0]).name)}.log"
        return self.adopt(Process(command, log_path, env, **options)).start()

    def run(self, *command, env=None, input=None, timeout=PATIENCE, **options):
        """Runs a program to its end, and returns a CompletedProcess with its output as text."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        popen = self.spawn(*command, env=env, **(pipes | {"errors": "replace"} | options)).popen
        stdout, stderr = popen.communicate(input, timeout)
        assert not SANITIZER_REPORT.search(stderr or ""), stderr
        return subprocess.CompletedProcess(popen.args, popen.returncode, stdout, stderr)
