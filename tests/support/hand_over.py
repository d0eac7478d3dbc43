"""A release that grants the lock to a waiting pod, caught before that pod hears of it."""

from support.waiting import wait_until


def hand_over_to_paused(server, key, holder, session, name, proxy=None, **fields):
    """Returns the released lease and the waiting call. The pod of `session` is left paused.

    An invitation lasts only a moment, which a loaded machine can miss. So this tries again.
    If the pod's `proxy` is given, that holds the message back.
    """

    def is_queued():
        return f" {session.pod.identity}\n" in (server.client.hget(key, "queue") or "")

    def attempt():
        lease = holder.acquire(name, **fields)
        waiter = session.start_acquire(name, **fields)
        wait_until(lambda: is_queued() and session.inspect(name), "its place")
        subscriber = proxy and proxy.subscriber()
        session.pod.pause()
        if subscriber:
            subscriber.hold_replies()
        holder.unlock(lease)
        if not is_queued():
            return lease, waiter
        if subscriber:
            subscriber.heal()
        session.pod.resume()
        session.unlock(waiter.result())

    return wait_until(attempt, "a hand-over")
