"""Passes bytes between sockets on loopback, for the fault proxy and the torture run's network.

One thread serves all links. A Cluster has a hundred of them and keeps making new ones, and on a
loaded machine a thread for each would fall behind the sidecars' time limits.
"""

import functools
import os
import selectors
import socket
import threading

from support.link import Link

HOST = "127.0.0.1"
DELAY_PRECISION = 0.002


class Relay:
    """Callbacks run under `lock`, on the relay's thread. `links` are those not yet over."""

    def __init__(self):
        self.lock = threading.RLock()
        self.links = {}  # a set that keeps its order
        self._due = set()
        self._sockets = selectors.DefaultSelector()
        self._alarm = os.eventfd(0)
        self._watch(self._alarm, os.eventfd_read, self._alarm)
        self._open = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def listen(self, port, on_client):
        listener = socket.create_server((HOST, port), backlog=128)
        self._watch(listener, lambda: on_client(listener.accept()[0]))

    def join(self, client, port, on_request=lambda link, data: None):
        """The link from a client to a server's port; or None, if that refuses."""
        try:
            onward = socket.create_connection((HOST, port), timeout=0.2)
        except OSError:
            client.close()
            return None
        link = Link(self, client, onward, on_request)
        self.links[link] = None
        for flow in link.flows:
            self._watch(flow.source, self._read, link, flow)
        return link

    def wake(self, link):
        """Its faults have changed."""
        if link in self.links:
            self._due.add(link)
            os.eventfd_write(self._alarm, 1)

    def _watch(self, connection, *call):
        self._sockets.register(connection, selectors.EVENT_READ, functools.partial(*call))

    def _run(self):
        while self._open:
            ready = self._sockets.select(DELAY_PRECISION if self._due else None)
            with self.lock:
                for key, _ in ready:
                    key.data()
                for link in list(self._due):
                    self._deliver(link)

    def _read(self, link, flow):
        link.read(flow)
        if flow.ended:
            self._sockets.unregister(flow.source)
        self._due.add(link)

    def _deliver(self, link):
        self._due.discard(link)
        for flow in link.flows:
            flow.deliver()
            if flow.pieces and not flow.held:
                self._due.add(link)
        if link.finished:
            del self.links[link]
            link.close()

    def close(self):
        if not self._open:
            return
        self._open = False
        os.eventfd_write(self._alarm, 1)
        self._thread.join()
        self._sockets.unregister(self._alarm)
        os.close(self._alarm)
        for key in list(self._sockets.get_map().values()):
            key.fileobj.close()
        self._sockets.close()
        for link in self.links:
            link.close()
        self.links.clear()
