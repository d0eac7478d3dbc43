"""A TCP proxy that injects faults, on one connection or on all."""

import collections
import contextlib
import itertools
import socket
import threading
import time

from support.waiting import wait_until


def _shut(connection, how=socket.SHUT_RDWR):
    with contextlib.suppress(OSError):
        connection.shutdown(how)


def _background(job):
    threading.Thread(target=job, daemon=True).start()


class Flow:
    """One direction of a link. `mode` is "pass", "hold" (deliver later) or "drop"."""

    def __init__(self, source, sink, observe):
        self.mode = "pass"
        self.delay = 0.0
        self.received = 0
        self._source, self._sink, self._observe = source, sink, observe
        self._queue = collections.deque()
        self._changed = threading.Condition()

    @property
    def backlog(self):
        """Whether anything waits to be delivered."""
        return bool(self._queue)

    def start(self, on_end):
        _background(self._read)
        _background(lambda: (self._write(), on_end()))

    def set(self, mode):
        with self._changed:
            self.mode = mode
            self._changed.notify()

    def _read(self):
        data = True
        while data:
            try:
                data = self._source.recv(1 << 16)
            except OSError:
                data = b""
            self._observe(data)
            with self._changed:
                self.received += len(data)
                if self.mode != "drop" or not data:
                    self._queue.append((time.monotonic() + self.delay, data))
                    self._changed.notify()

    def _write(self):
        data = True
        while data:
            with self._changed:
                self._changed.wait_for(lambda: self._queue and self.mode != "hold")
                due, data = self._queue.popleft()
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            with contextlib.suppress(OSError):
                self._sink.sendall(data)
        _shut(self._sink, socket.SHUT_WR)


class Link:
    """One connection through the proxy. `subscriber` says that it has sent a subscription."""

    def __init__(self, client, server, on_request):
        self.subscriber = False
        self.open = True
        self._sockets = (client, server)
        self._on_request = on_request
        self.requests = Flow(client, server, self._observe_request)
        self.replies = Flow(server, client, lambda data: None)

    def start(self):
        """Sidecars keep making short connections, so a link that is over frees its sockets."""
        ended = itertools.count(1)
        for flow in (self.requests, self.replies):
            flow.start(on_end=lambda: next(ended) == 2 and self.close())

    def _observe_request(self, data):
        self.open = self.open and bool(data)
        self.subscriber = self.subscriber or b"subscribe\r\n" in data[:64].lower()
        self._on_request(self, data)

    def cut(self):
        """Closes both ends. What was held is lost."""
        self.open = False
        for connection in self._sockets:
            _shut(connection)
        self.heal()

    def black_hole(self):
        """Nothing passes, not even a close, until heal() delivers it all late."""
        self.hold_requests()
        self.hold_replies()

    def hold_requests(self):
        self.requests.set("hold")

    def hold_replies(self):
        self.replies.set("hold")

    def drop_replies(self):
        self.replies.set("drop")

    def delay(self, seconds):
        """Adds this much in each direction."""
        self.requests.delay = self.replies.delay = seconds

    def heal(self):
        self.delay(0)
        self.requests.set("pass")
        self.replies.set("pass")

    def close(self):
        self.cut()
        for connection in self._sockets:
            connection.close()


class Proxy:
    """Its faults apply to every link, and to new ones until heal(). `target` may be changed."""

    host = "127.0.0.1"

    def __init__(self, port, target):
        self.port = port
        self.target = target
        self._links = []
        self._faults = []
        self._triggers = []
        self._lock = threading.RLock()
        self._listener = socket.create_server((self.host, port), backlog=128)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    @property
    def url(self):
        return f"redis://{self.host}:{self.port}"

    @property
    def flags(self):
        """What points a sidecar here."""
        return ["--redis", self.url]

    @property
    def links(self):
        """Those that the client has not closed, oldest first."""
        with self._lock:
            return [link for link in self._links if link.open]

    @property
    def accepted(self):
        """How many links there have ever been."""
        return len(self._links)

    def subscriber(self):
        """Waits for a link that has subscribed."""
        return wait_until(lambda: [link for link in self.links if link.subscriber])[-1]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self._join(self._listener.accept()[0])

    def _join(self, client):
        try:
            server = socket.create_connection((self.host, self.target.port))
        except OSError:
            client.close()
            return
        for connection in (client, server):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link = Link(client, server, self._on_request)
        with self._lock:
            self._links.append(link)
            for fault in self._faults:
                fault(link)
        link.start()

    def _on_request(self, link, data):
        with self._lock:
            for trigger in [trigger for trigger in self._triggers if trigger[0] in data]:
                self._triggers.remove(trigger)
                trigger[1](link)

    def when_request(self, text, fault):
        """Calls fault(link) once, just before passing on a request that contains `text`.

        Returns a function that waits for that, and gives the link.
        """
        struck = []
        with self._lock:
            self._triggers.append((text.encode(), lambda link: (fault(link), struck.append(link))))
        return lambda: wait_until(lambda: struck, f"a request with {text!r}")[0]

    def _apply(self, fault, lasting=True):
        with self._lock:
            if lasting:
                self._faults.append(fault)
            for link in self._links:
                fault(link)

    def cut(self):
        """Closes the links that exist. New ones work."""
        self._apply(Link.cut, lasting=False)

    def refuse(self):
        """Closes the links that exist, and each new one."""
        self._apply(Link.cut)

    def black_hole(self):
        self._apply(Link.black_hole)

    def hold_requests(self):
        self._apply(Link.hold_requests)

    def hold_replies(self):
        self._apply(Link.hold_replies)

    def drop_replies(self):
        """Follow this with cut(): a stream with a gap pairs replies with the wrong requests."""
        self._apply(Link.drop_replies)

    def delay(self, seconds):
        self._apply(lambda link: link.delay(seconds))

    def heal(self):
        with self._lock:
            self._faults.clear()
            self._apply(Link.heal, lasting=False)

    def close(self):
        _shut(self._listener)
        self._acceptor.join()
        self._listener.close()
        self._apply(Link.close, lasting=False)
