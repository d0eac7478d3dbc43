"""One connection through the torture run's network.

Unlike support.proxy's, it has no threads: a Cluster has a hundred links and keeps making new ones,
and on a loaded machine the threads for them fall behind the sidecars' time limits.
"""

import collections
import contextlib
import socket
import time


class Flow:
    """One direction. The end of the stream travels as an empty piece."""

    def __init__(self, source, sink):
        self.source, self._sink = source, sink
        self.held = False
        self.delay = 0.0
        self.pieces = collections.deque()
        self.ended = False

    def read(self):
        try:
            data = self.source.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.ended = not data
        self.pieces.append((time.monotonic() + self.delay, data))

    def deliver(self):
        while self.pieces and not self.held and self.pieces[0][0] <= time.monotonic():
            due, data = self.pieces.popleft()
            if rest := data[self._send(data) :]:
                self.pieces.appendleft((due, rest))
                return

    def _send(self, data):
        try:
            if data:
                return self._sink.send(data)
            self._sink.shutdown(socket.SHUT_WR)
        except BlockingIOError:
            return 0
        except OSError:
            pass
        return len(data)


class Link:
    """`ends` are the process that called, and the server."""

    def __init__(self, client, onward, ends):
        for connection in (client, onward):
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.ends = ends
        self.requests, self.replies = self.flows = Flow(client, onward), Flow(onward, client)

    @property
    def finished(self):
        """Requests that outlive their caller still reach the server, however late."""
        return all(flow.ended and not flow.pieces for flow in self.flows)

    def cut(self):
        """Closes both ends. What was held is lost."""
        for flow in self.flows:
            flow.pieces.clear()
            with contextlib.suppress(OSError):
                flow.source.shutdown(socket.SHUT_RDWR)

    def close(self):
        for flow in self.flows:
            flow.source.close()
