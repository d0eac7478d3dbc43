"""A WSGI application that sells one item for each request. Its lock is all that keeps it right.

Run by itself, it sells until the stock is gone.
"""

import os
import time
from pathlib import Path

import sidelock

STOCK, SALES = Path("stock"), Path("sales")

client = sidelock.Client()
# With gunicorn's --preload, the workers inherit a client that is connected.
with client.lock("start"):
    pass


def sell():
    with client.lock("stock") as lease, client.lock("stock", wait=0):
        left = int(STOCK.read_text())
        time.sleep(0.001)
        if left:
            STOCK.write_text(str(left - 1))
            with SALES.open("a") as sales:
                print(lease.token, os.getpid(), file=sales)
        return left


def application(environ, start_response):
    if environ["PATH_INFO"] == "/stall":
        with client.lock("stock"):
            time.sleep(600)
    left = sell()
    start_response("200 OK", [])
    return [str(left).encode()]


if __name__ == "__main__":
    while sell():
        pass
