"""How long grants pause: Redis announces when each epoch is closed, and when it opens."""

import contextlib
import statistics
import threading

import redis

from torture.fleet import RECORD, TTL
from torture.history import SECOND

CHANNEL = RECORD + "roster0"
RETRY = 0.01


def _listen(fleet, server, heard, over):
    while not over.wait(RETRY):
        with (
            contextlib.suppress(redis.RedisError, OSError),
            server.connect() as client,
            client.pubsub(ignore_subscribe_messages=True) as messages,
        ):
            messages.subscribe(CHANNEL)
            while not over.is_set():
                message = messages.get_message(timeout=0.2)
                kind, *words = message["data"].split() if message else [None]
                # Messages are repeated, and reach the replicas and the whole Cluster too.
                if kind in ("epoch", "open") and (kind, words[1]) not in heard:
                    heard.add((kind, words[1]))
                    fleet.note(kind, words[1])


@contextlib.contextmanager
def recorded(fleet):
    """Adds the epochs of the block's time to the history."""
    heard, over = set(), threading.Event()
    for server in fleet.redis.servers:
        threading.Thread(target=_listen, args=(fleet, server, heard, over), daemon=True).start()
    try:
        yield
    finally:
        over.set()


def figures(history):
    """Only a roll call can open an epoch before --settle, and only if no pod is in trouble."""
    opened = history.epochs_opened
    pauses = [(at - history.epochs_begun.get(epoch, at)) / SECOND for epoch, at in opened.items()]
    quick = [pause for pause in pauses if pause < TTL / 2]
    return {
        "opened": len(pauses),
        "within half of --settle": len(quick),
        "their median in ms": round(1000 * statistics.median(quick or [0])),
        "overtaken by the next": len(history.epochs_begun.keys() - opened.keys()),
    }
