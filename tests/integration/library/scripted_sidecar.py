"""A sidecar whose every frame the test chooses, for what the real one does rarely or never."""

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
        self._listener = world.enter_context(socket.socket(socket.AF_UNIX))
        self._listener.bind(str(self.socket))
        self._listener.listen()
        self._listener.settimeout(PATIENCE)
        self.connection = None
        self._session = None

    def accept(self):
        self.connection = self._world.enter_context(self._listener.accept()[0])
        self.connection.settimeout(PATIENCE)

    def open_session(self, **fields):
        self.accept()
        self._session = self.expect("OpenSession")
        self.tell(opened=pb.Session(session_id="scripted", **fields))

    def _read(self, size):
        data = b""
        while len(data) < size:
            more = self.connection.recv(size - len(data))
            assert more, "the library hung up"
            data += more
        return data

    def expect(self, method):
        """The next request, as `stream` and `message`."""
        size, stream, _, _ = HEADER.unpack(self._read(HEADER.size))
        request = envelope.Request.FromString(self._read(size))
        assert request.method == method
        message = getattr(pb, f"{method}Request").FromString(request.payload)
        return SimpleNamespace(stream=stream, message=message)

    def is_quiet(self, seconds=0.1):
        """No request, and no hang-up."""
        return not select.select([self.connection], [], [], seconds)[0]

    def wait_for_hang_up(self):
        while self.connection.recv(4096):
            pass

    def send(self, stream, kind, data):
        self.connection.sendall(HEADER.pack(len(data), stream, kind, 0) + data)

    def tell(self, **event):
        self.send(self._session.stream, DATA, pb.OpenSessionResponse(**event).SerializeToString())

    def heartbeat(self, held_for):
        self.tell(heartbeat=pb.Heartbeat(validity=validity(held_for)))

    def reply(self, request, message):
        response = envelope.Response(payload=message.SerializeToString())
        self.send(request.stream, RESPONSE, response.SerializeToString())

    def refuse(self, request, code, message):
        response = envelope.Response(status=envelope.Status(code=code, message=message))
        self.send((request or self._session).stream, RESPONSE, response.SerializeToString())

    def grant(self, request, held_for=60, token=7, **fields):
        fields = {"lease_id": request.message.lease_id, "validity": validity(held_for)} | fields
        self.reply(request, pb.AcquireResponse(lease=pb.Lease(token=token, **fields)))
