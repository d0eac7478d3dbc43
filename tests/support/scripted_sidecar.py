"""A sidecar whose every frame the test chooses, for what the real one does rarely or never."""

import contextlib
import select
import socket
from types import SimpleNamespace

from support.api import envelope, pb
from support.boottime import validity
from support.transport import DATA, HEADER, RESPONSE
from support.waiting import PATIENCE


class ScriptedSidecar:
    def __init__(self, world, path=None):
        self._world = world
        self.socket = path or world.folder / "scripted.sock"
        self.listener = world.enter_context(socket.socket(socket.AF_UNIX))
        self.listener.bind(str(self.socket))
        self.listener.listen()
        self.listener.settimeout(PATIENCE)
        self.connection = None
        self.session = None

    def accept(self):
        self.connection = self._world.enter_context(self.listener.accept()[0])
        self.connection.settimeout(PATIENCE)

    def open_session(self, **fields):
        self.accept()
        self.session = self.expect("OpenSession")
        self.tell(opened=pb.Session(session_id="scripted", **fields))

    def _read(self, size):
        data = b""
        while len(data) < size:
            more = self.connection.recv(size - len(data))
            assert more, "the client hung up"
            data += more
        return data

    def expect(self, method=None):
        """The next request, as `method`, `stream` and `message`."""
        size, stream, _, _ = HEADER.unpack(self._read(HEADER.size))
        request = envelope.Request.FromString(self._read(size))
        message = getattr(pb, f"{request.method}Request").FromString(request.payload)
        assert method in (None, request.method), f"not {method} but {request.method}: {message}"
        return SimpleNamespace(method=request.method, stream=stream, message=message)

    def has_caller(self, seconds=0):
        """A connection waits to be accepted."""
        return bool(select.select([self.listener], [], [], seconds)[0])

    def is_quiet(self, seconds=0.1):
        """No request, and no hang-up."""
        return not select.select([self.connection], [], [], seconds)[0]

    def wait_for_hang_up(self):
        with contextlib.suppress(ConnectionResetError):
            while self.connection.recv(4096):
                pass

    def send(self, stream, kind, data):
        self.connection.sendall(HEADER.pack(len(data), stream, kind, 0) + data)

    def tell(self, **event):
        self.send(self.session.stream, DATA, pb.OpenSessionResponse(**event).SerializeToString())

    def heartbeat(self, held_for):
        self.tell(heartbeat=pb.Heartbeat(validity=validity(held_for)))

    def reply(self, request, message):
        response = envelope.Response(payload=message.SerializeToString())
        self.send(request.stream, RESPONSE, response.SerializeToString())

    def refuse(self, request, code, message):
        response = envelope.Response(status=envelope.Status(code=code, message=message))
        self.send((request or self.session).stream, RESPONSE, response.SerializeToString())

    def grant(self, request, held_for=60, token=7, **fields):
        fields = {"lease_id": request.message.lease_id, "validity": validity(held_for)} | fields
        self.reply(request, pb.AcquireResponse(lease=pb.Lease(token=token, **fields)))
