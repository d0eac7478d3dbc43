"""Calls to a sidecar over ttrpc or gRPC. Every call runs in the background until it is awaited."""

import contextlib
import itertools
import socket
import struct
import threading
from urllib.parse import urlsplit

from support.api import SERVICE, Code, envelope, pb
from support.waiting import PATIENCE, now

HEADER = struct.Struct(">IIBB")
REQUEST, RESPONSE, DATA = 1, 2, 3
REMOTE_CLOSED, NO_DATA = 0x1, 0x4


class RpcError(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code.name}: {message}")
        self.code = code
        self.message = message


class DisconnectedError(Exception):
    """The ttrpc connection ended before the call did."""


class Call:
    """`messages` are the answers so far, and `times` say when each came."""

    def __init__(self, method, changed):
        self.method = method
        self.messages = []
        self.times = []
        self.error = None
        self.ended_at = None
        self._changed = changed
        self._taken = 0

    @property
    def done(self):
        return self.ended_at is not None

    def receive(self, payload):
        message = getattr(pb, f"{self.method}Response").FromString(payload)
        with self._changed:
            self.times.append(now())
            self.messages.append(message)
            self._changed.notify_all()

    def end(self, error=None):
        with self._changed:
            self.error = error
            self.ended_at = now()
            self._changed.notify_all()

    def _await(self, condition, timeout):
        with self._changed:
            if not self._changed.wait_for(lambda: condition() or self.done, timeout):
                raise AssertionError(f"{self.method}: nothing in {timeout}s: {self.messages[-3:]}")

    def wait(self, timeout=PATIENCE):
        """Waits for the end, whatever it is."""
        self._await(lambda: False, timeout)

    def result(self, timeout=PATIENCE):
        """Waits for the end. Returns the last message, or raises the call's error."""
        self.wait(timeout)
        if self.error:
            raise self.error
        return self.messages[-1] if self.messages else None

    def find(self, wanted, timeout=PATIENCE, start=0):
        """The index of the first message for which wanted(message) is true, past or future."""

        def search():
            return [at for at in range(start, len(self.messages)) if wanted(self.messages[at])]

        self._await(search, timeout)
        if not search():
            raise self.error or AssertionError(f"{self.method} ended: {self.messages[-3:]}")
        return search()[0]

    def next(self, wanted=lambda message: True, timeout=PATIENCE):
        """The next wanted message after the one that this returned before."""
        self._taken = self.find(wanted, timeout, self._taken) + 1
        return self.messages[self._taken - 1]

    def event(self, name, timeout=PATIENCE):
        """The next event of one kind, such as "held" or "lost"."""
        return getattr(self.next(lambda message: message.HasField(name), timeout), name)


def _serialize(request):
    return request if isinstance(request, bytes) else request.SerializeToString()


def _streams(method):
    return method in ("OpenSession", "Hold", "Watch")


def request_frame(stream, method, request, deadline=None):
    """A whole ttrpc frame. `request` is a message, or its bytes."""
    data = envelope.Request(
        service=SERVICE.full_name,
        method=method,
        payload=_serialize(request),
        timeout_nano=round((deadline or 0) * 1e9),
    ).SerializeToString()
    return HEADER.pack(len(data), stream, REQUEST, REMOTE_CLOSED * _streams(method)) + data


def unix_socket(path):
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


def connect(address):
    """`address` is a socket's path, or tcp://HOST:PORT."""
    where = urlsplit(str(address))
    if where.scheme != "tcp":
        return unix_socket(address)
    connection = socket.create_connection((where.hostname, where.port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class Ttrpc:
    """One connection. ttrpc cannot cancel a call, so close() is the only way to hang up."""

    def __init__(self, address):
        self.socket = connect(address)
        self._calls = {}
        self._open = True
        self._streams = itertools.count(1, 2)
        self._sending = threading.Lock()
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def start(self, method, request, deadline=None):
        return self.start_all([(method, request)], deadline)[0]

    def start_all(self, requests, deadline=None):
        """Sends pairs of a method and its request in one write."""
        calls, frames = [], []
        with self._sending:
            for (method, request), stream in zip(requests, self._streams, strict=False):
                calls.append(Call(method, self._changed))
                frames.append(request_frame(stream, method, request, deadline))
                with self._changed:
                    self._calls[stream] = calls[-1]
                    if not self._open:
                        self._calls.pop(stream).end(DisconnectedError())
            # The reader sees the same failure, and ends the calls.
            with contextlib.suppress(OSError):
                self.socket.sendall(b"".join(frames))
        return calls

    def _read(self):
        with contextlib.suppress(OSError), self.socket.makefile("rb") as source:
            while len(header := source.read(HEADER.size)) == HEADER.size:
                size, stream, kind, flags = HEADER.unpack(header)
                if len(data := source.read(size)) == size and stream in self._calls:
                    self._dispatch(stream, kind, flags, data)
        with self._changed:
            self._open = False
            while self._calls:
                self._calls.popitem()[1].end(DisconnectedError())

    def _dispatch(self, stream, kind, flags, data):
        call = self._calls[stream]
        if kind == DATA:
            if not flags & NO_DATA:
                call.receive(data)
            if flags & REMOTE_CLOSED:
                self._calls.pop(stream).end()
            return
        response = envelope.Response.FromString(data)
        code = Code(response.status.code)
        if code == Code.OK and not _streams(call.method):
            call.receive(response.payload)
        self._calls.pop(stream).end(RpcError(code, response.status.message) if code else None)

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self.socket.close()


class Grpc:
    """One channel of the stock gRPC library. Its calls also have cancel()."""

    def __init__(self, address):
        import grpc  # Slow to load, and most tests do without.

        self._failure = grpc.RpcError
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.default_authority", "localhost")]
        where = urlsplit(str(address))
        target = where.netloc if where.scheme == "tcp" else f"unix://{address}"
        self._channel = grpc.insecure_channel(target, [*options, ("grpc.enable_http_proxy", 0)])

    def start(self, method, request, deadline=None):
        call = Call(method, threading.Condition())
        # On the wire a unary call is a stream of one answer.
        stub = self._channel.unary_stream(f"/{SERVICE.full_name}/{method}")
        answers = stub(_serialize(request), timeout=deadline)
        call.cancel = answers.cancel
        threading.Thread(target=self._read, args=(call, answers), daemon=True).start()
        return call

    def _read(self, call, answers):
        try:
            for payload in answers:
                call.receive(payload)
            call.end()
        except self._failure as error:
            call.end(RpcError(Code(error.code().value[0]), error.details()))

    def close(self):
        self._channel.close()


TRANSPORTS = {"ttrpc": Ttrpc, "grpc": Grpc}
