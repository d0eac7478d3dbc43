"""A mimic is a proxy that makes a real Redis answer as a provider does. See support/providers.py.

It changes requests only. What it answers differently becomes a script that gives that answer, so
replies keep their order, and nothing is answered while the server behind it is away. To cut a pod
off, give it a mimic of its own with a fault proxy as the target.
"""

import contextlib
import hashlib
import json
import select
import socket
import threading
import time
from pathlib import Path

from support.proxy import Entrance

PRELUDE = Path(__file__).with_suffix(".lua").read_text()
SUBSCRIPTIONS = (b"subscribe", b"ssubscribe", b"unsubscribe", b"sunsubscribe")
LOGINS = (b"auth", b"select")


def _parse(data, at=0):
    """One RESP2 value and where it ends. Raises ValueError if it is not whole yet."""
    end = data.index(b"\r\n", at)
    kind, line, at = data[at : at + 1], data[at + 1 : end], end + 2
    if kind == b"$" and int(line) >= 0:
        end = at + int(line)
        if len(data) < end + 2:
            raise ValueError
        return data[at:end], end + 2
    if kind == b"*":
        items = []
        for _ in range(int(line)):
            item, at = _parse(data, at)
            items.append(item)
        return items, at
    return line, at


def _encode(words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def _lua(value):
    if isinstance(value, tuple):
        value = dict.fromkeys(value, True)
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{_lua(k)}] = {_lua(v)}" for k, v in value.items()) + "}"
    return json.dumps(False if value is None else value)


def _shut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class _Stream:
    def __init__(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self._data = b""

    def fileno(self):
        return self.socket.fileno()

    def receive(self):
        """The values that have come whole, each with its bytes, or None at the stream's end."""
        try:
            more = self.socket.recv(1 << 18)
        except OSError:
            more = b""
        if not more:
            return None
        self._data += more
        values, at = [], 0
        with contextlib.suppress(ValueError):
            while True:
                value, end = _parse(self._data, at)
                values.append((value, self._data[at:end]))
                at = end
        self._data = self._data[at:]
        return values

    def send(self, data):
        with contextlib.suppress(OSError):
            self.socket.sendall(data)


class _Conversation:
    """One client. Each of its requests has one reply, as it subscribes to one channel at a time."""

    def __init__(self, mimic, client):
        self._mimic = mimic
        self._client = _Stream(client)
        self._server = None
        self._over = False
        self._setup = []
        self._unanswered = []
        self._replayed = 0

    def run(self):
        with self._client.socket:
            while self._connect():
                with self._server.socket:
                    self._relay()
                self._over = self._over or not self._mimic.provider.keeps_connections
                self._client.send(b"-ERR the server went away\r\n" * len(self._unanswered))
                self._unanswered = []
        self._mimic.conversations.discard(self)

    def _connect(self):
        while not self._over:
            try:
                address = (self._mimic.host, self._mimic.target.port)
                self._server = _Stream(socket.create_connection(address))
            except OSError:
                self._over = not self._mimic.provider.keeps_connections or self._over
                time.sleep(0.01)
                continue
            self._server.send(b"".join(map(_encode, self._setup)))
            self._replayed = len(self._setup)
            return True
        return False

    def _relay(self):
        """Until either side ends."""
        sides = select.poll()
        for side in (self._client, self._server):
            sides.register(side, select.POLLIN)
        while True:
            for descriptor, _ in sides.poll():
                side = self._client if descriptor == self._client.fileno() else self._server
                values = side.receive()
                if values is None:
                    self._over = self._over or side is self._client
                    if not self._mimic.provider.keeps_connections:
                        self._unanswered = []
                    return
                if side is self._client:
                    self._server.send(b"".join(self._request(words) for words, _ in values))
                else:
                    self._client.send(b"".join(self._reply(*each) for each in values))

    def _request(self, words):
        self._unanswered.append(words)
        return _encode(self._mimic.rewrite(words))

    def _reply(self, value, data):
        if isinstance(value, list) and value[:1] in ([b"message"], [b"smessage"]):
            return data
        if self._replayed:
            self._replayed -= 1
            return b""
        request = self._unanswered.pop(0) if self._unanswered else [b""]
        if request[0].lower() in SUBSCRIPTIONS + LOGINS:
            self._setup.append(request)
        return data

    def leave_server(self):
        if self._server:
            _shut(self._server.socket)

    def close(self):
        self._over = True
        _shut(self._client.socket)


class Mimic(Entrance):
    """`target` is anything that has a `port`. Changing it moves new connections only."""

    def __init__(self, port, target, provider):
        super().__init__(port)
        self.target = target
        self.provider = provider
        self.conversations = set()
        self._scripts = {}
        self._listener = socket.create_server((self.host, port), backlog=128)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def fail_over(self, target):
        """Moves every client too: unawares if the provider keeps connections, else by a close."""
        self.target = target
        for conversation in list(self.conversations):
            conversation.leave_server()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                conversation = _Conversation(self, self._listener.accept()[0])
                self.conversations.add(conversation)
                threading.Thread(target=conversation.run, daemon=True).start()

    def _script(self, source, refused=()):
        provider = self.provider
        cluster = {"redis_mode": "cluster", "cluster_enabled": "1"}
        settings = {
            "info": provider.info | (cluster if provider.announces_cluster else {}),
            "missing_sections": provider.missing_sections,
            "refused": refused,
            "sharded": provider.sharded,
            "announces_cluster": provider.announces_cluster,
            "port": self.port,
        }
        shebang, source = source.split(b"\n", 1) if source.startswith(b"#!") else (b"", source)
        return b"%s\nlocal provider = %s\n%s%s" % (
            shebang,
            _lua(settings).encode(),
            PRELUDE.encode(),
            source,
        )

    def rewrite(self, words):
        """The request that makes the real server give the provider's answer."""
        provider = self.provider
        command = words[0].decode().lower()
        if command in provider.refused:
            refusal = provider.refusal.format(command).encode()
            return [b"EVAL", b"return {err = ARGV[1]}", b"0", refusal]
        if command == "info" or (command == "cluster" and provider.announces_cluster):
            return [b"EVAL", self._script(b"return redis.pcall(unpack(ARGV))"), b"0", *words]
        if command == "hello" and provider.announces_cluster:
            hello = b"server redis version 7.0.15 mode cluster role master"
            return [b"EVAL", b"return ARGV", b"0", *hello.split()]
        if command == "eval":
            script = self._script(words[1], provider.refused + provider.refused_in_scripts)
            self._scripts[hashlib.sha1(words[1]).hexdigest().encode()] = script
            return [words[0], script, *words[2:]]
        if command == "evalsha" and words[1] in self._scripts:
            # A proxy that loads scripts again by itself gives no NOSCRIPT to betray a restart.
            script = self._scripts[words[1]]
            if provider.keeps_connections:
                return [b"EVAL", script, *words[2:]]
            return [words[0], hashlib.sha1(script).hexdigest().encode(), *words[2:]]
        if command == "evalsha":
            # The server may have the script from a direct client, without the provider's answers.
            return [words[0], b"0" * 40, *words[2:]]
        return words

    def close(self):
        _shut(self._listener)
        self._acceptor.join()
        self._listener.close()
        for conversation in list(self.conversations):
            conversation.close()
