"""A TCP proxy that injects faults, on one connection or on all."""

from support.link import Link
from support.relay import HOST, Relay
from support.waiting import wait_until


class Entrance:
    """A port that stands in for a Redis."""

    host = HOST

    def __init__(self, port):
        self.port = port

    @property
    def url(self):
        return f"redis://{self.host}:{self.port}"

    @property
    def flags(self):
        """What points a sidecar here."""
        return ["--redis", self.url]


class Proxy(Entrance):
    """Its faults apply to every link, and to new ones until heal(). `target` may be changed.

    `accepted` is how many links there have ever been.
    """

    def __init__(self, port, target):
        super().__init__(port)
        self.target = target
        self.accepted = 0
        self._faults = []
        self._triggers = []
        self._relay = Relay()
        self._lock = self._relay.lock
        self._relay.listen(port, self._join)

    @property
    def links(self):
        """Those that the client has not closed, oldest first."""
        with self._lock:
            return [link for link in self._relay.links if link.open]

    def subscriber(self):
        """Waits for a link that has subscribed."""
        return wait_until(lambda: [link for link in self.links if link.subscriber])[-1]

    def _join(self, client):
        if link := self._relay.join(client, self.target.port, self._on_request):
            self.accepted += 1
            for fault in self._faults:
                fault(link)

    def _on_request(self, link, data):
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
            for link in self._relay.links:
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
        self._relay.close()
