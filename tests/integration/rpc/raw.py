"""Clients that send exactly the bytes they are given."""

import struct

import h2.config
import h2.connection
import h2.events

from support.api import Code, envelope
from support.transport import HEADER, RESPONSE, unix_socket
from support.waiting import PATIENCE


class RawClient:
    def __init__(self, world, sidecar):
        self.socket = world.enter_context(unix_socket(sidecar.socket))
        self.socket.settimeout(PATIENCE)

    def send(self, data):
        self.socket.sendall(data)

    def read_to_end(self):
        """All that comes before the sidecar closes."""
        data = b""
        try:
            while piece := self.socket.recv(65536):
                data += piece
        except ConnectionResetError:
            pass
        return data


class RawTtrpc(RawClient):
    def _read(self, size):
        data = b""
        while len(data) < size:
            data += (piece := self.socket.recv(size - len(data)))
            assert piece, "the sidecar closed the connection"
        return data

    def frame(self):
        """The stream, type and data of the next frame."""
        size, stream, kind, _ = HEADER.unpack(self._read(HEADER.size))
        return stream, kind, self._read(size)

    def response(self):
        """The stream, code and message of the next frame, which must be a Response."""
        stream, kind, data = self.frame()
        assert kind == RESPONSE
        status = envelope.Response.FromString(data).status
        return stream, Code(status.code), status.message


def grpc_message(payload, compressed=0):
    return struct.pack(">BI", compressed, len(payload)) + payload


class RawGrpc(RawClient):
    """HTTP/2 by the h2 library, which checks all that the sidecar sends."""

    def __init__(self, world, sidecar):
        super().__init__(world, sidecar)
        config = h2.config.H2Configuration(header_encoding="ascii", validate_outbound_headers=False)
        self.http = h2.connection.H2Connection(config)
        self.http.initiate_connection()
        self._events = []

    def start(self, method, body, headers=None, end=True):
        stream = self.http.get_next_available_stream_id()
        usual = {
            ":method": "POST",
            ":scheme": "http",
            ":path": f"/sidelock.v1.Locks/{method}",
            ":authority": "localhost",
            "content-type": "application/grpc",
            "te": "trailers",
        }
        self.http.send_headers(stream, list((usual | (headers or {})).items()))
        self.http.send_data(stream, body, end_stream=end)
        self.send(self.http.data_to_send())
        return stream

    def next(self, *kinds):
        """The next event of these kinds."""
        while True:
            while self._events:
                if isinstance(event := self._events.pop(0), kinds):
                    return event
            data = self.socket.recv(65536)
            assert data, "the sidecar closed the connection"
            self._events += self.http.receive_data(data)

    def answer(self):
        """The headers and trailers of the next call to end, together."""
        headers = {}
        while "grpc-status" not in headers:
            headers |= self.next(h2.events.ResponseReceived, h2.events.TrailersReceived).headers
        return headers
