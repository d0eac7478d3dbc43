"""A Redisson client inside Agent.java."""

import json
import select
import socket

from support.waiting import PATIENCE


class Redisson:
    """`call("tryLock", "x")` calls a method of RLock. Agent.java lists the kinds of lock."""

    def __init__(self, path, url, topology="single", watchdog=30):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(path))
        self._answers = self._socket.makefile(encoding="utf-8")
        self._send("connect", url, topology, watchdog * 1000)
        self.result(2 * PATIENCE)  # the first client of a JVM loads most of its classes

    def _send(self, *words):
        self._socket.sendall(("\t".join(map(str, words)) + "\n").encode())

    def start(self, method, name, kind="plain"):
        self._send(method, name, kind)

    def start_selling(self, key):
        self._send("sell", key)

    @property
    def done(self):
        return bool(select.select([self._socket], [], [], 0)[0])

    def result(self, timeout=PATIENCE):
        self._socket.settimeout(timeout)
        answer = self._answers.readline()
        assert "Exception" not in answer, answer
        return json.loads(answer)

    def call(self, method, name, kind="plain"):
        self.start(method, name, kind)
        return self.result()

    def close(self):
        self._answers.close()
        self._socket.close()
