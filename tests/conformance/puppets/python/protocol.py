"""What both Python puppets share: the lines that they read and write."""

import json
import sys
import threading
import traceback

import sidelock

RESULTS = {
    sidelock.Busy: "busy",
    sidelock.Unavailable: "unavailable",
    sidelock.Lost: "lost",
    sidelock.NotHeld: "not held",
    sidelock.Invalid: "invalid",
    sidelock.Cancelled: "cancelled",
    sidelock.Done: "done",
}
_writing = threading.Lock()


def write(**fields):
    with _writing:
        print(json.dumps(fields), flush=True)


def orders():
    return map(json.loads, sys.stdin.buffer)


def describe_lock(client, order):
    def on_lost(loss):
        write(lost=order["id"], reason=loss.reason, stop_within_ms=int(loss.stop_within * 1000))

    options = {key: order[key] for key in ("owner", "shared", "permits", "value") if key in order}
    times = {key[:-3]: value / 1000 for key, value in order.items() if key.endswith("_ms")}
    return client.lock(*order["names"], **options, **times, on_lost=on_lost)


def prepare_unlock(lease, order):
    if order.get("succeeded") and lease.held:
        lease.mark_done()


def failure(error):
    if type(error) not in RESULTS:
        return {"result": "crashed", "error": "".join(traceback.format_exception(error))}
    fields = vars(error)
    times = {f"{key}_ms": int(fields[key] * 1000) for key in ("age", "remaining") if key in fields}
    return {"result": RESULTS[type(error)], "error": str(error), **fields, **times}


def state_of(lease):
    valid_for = lease.valid_for
    return {"held": valid_for > 0, "valid_for_ms": int(valid_for * 1000)}


def _pick(message, *names):
    return {name: getattr(message, name) for name in names}


def status_of(status):
    leases = [
        _pick(each, "token", "client", "value") | {"names": list(each.names)}
        for each in status.leases
    ]
    return _pick(status, "identity", "held", "waiting") | {"leases": leases}


def holders_of(lock):
    holders = [_pick(each, "identity", "token", "value") for each in lock.holders]
    return {"holders": holders, "waiting": list(lock.waiting)}


def write_watched(order, state):
    fields = failure(state) if isinstance(state, Exception) else holders_of(state)
    write(id=order["id"], more=True, **{"result": "ok"} | fields)
