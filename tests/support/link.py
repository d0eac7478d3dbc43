"""One connection through a Relay, and the faults that can befall it."""

import collections
import contextlib
import socket
import time


class Flow:
    """One direction. The end of the stream travels as an empty piece."""

    def __init__(self, source, sink):
        self.source, self._sink = source, sink
        self.held = False
        self.dropping = False
        self.delay = 0.0
        self.pieces = collections.deque()
        self.ended = False

    @property
    def backlog(self):
        """Whether anything waits to be delivered."""
        return bool(self.pieces)

    def read(self, observe):
        try:
            data = self.source.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.ended = not data
        observe(data)
        if self.ended or not self.dropping:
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
    """`subscriber` says that it has sent a subscription. `ends` is for its owner to set."""

    def __init__(self, relay, client, onward, on_request):
        for connection in (client, onward):
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.requests, self.replies = self.flows = Flow(client, onward), Flow(onward, client)
        self.subscriber = False
        self.ends = None
        self._relay = relay
        self._on_request = on_request
        self._is_cut = False

    @property
    def open(self):
        return not (self._is_cut or self.requests.ended)

    @property
    def finished(self):
        """Requests that outlive their caller still reach the server, however late."""
        return all(flow.ended and not flow.pieces for flow in self.flows)

    def read(self, flow):
        flow.read(self._observe_request if flow is self.requests else lambda data: None)

    def _observe_request(self, data):
        self.subscriber = self.subscriber or b"subscribe\r\n" in data[:64].lower()
        self._on_request(self, data)

    def set(self, flows, **settings):
        with self._relay.lock:
            for flow in flows:
                vars(flow).update(settings)
            self._relay.wake(self)

    def cut(self):
        """Closes both ends. What was held is lost."""
        with self._relay.lock:
            self._is_cut = True
            for flow in self.flows:
                flow.pieces.clear()
                with contextlib.suppress(OSError):
                    flow.source.shutdown(socket.SHUT_RDWR)
            self.heal()

    def black_hole(self):
        """Nothing passes, not even a close, until heal() delivers it all late."""
        self.set(self.flows, held=True)

    def hold_requests(self):
        self.set([self.requests], held=True)

    def hold_replies(self):
        self.set([self.replies], held=True)

    def drop_replies(self):
        self.set([self.replies], dropping=True)

    def delay(self, seconds):
        """Adds this much in each direction."""
        self.set(self.flows, delay=seconds)

    def heal(self):
        self.set(self.flows, held=False, dropping=False, delay=0.0)

    def close(self):
        for flow in self.flows:
            flow.source.close()
