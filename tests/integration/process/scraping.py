"""Reading a sidecar's metrics."""

import contextlib
import http.client

from support.waiting import PATIENCE


def fetch(port, method="GET", path="/metrics"):
    """The status and the body."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def scrape(port):
    """Each series' value, by its name and labels less "sidelock_"."""
    status, page = fetch(port)
    assert status == 200
    lines = (line.split() for line in page.splitlines() if not line.startswith("#"))
    return {series.removeprefix("sidelock_"): float(value) for series, value in lines}
