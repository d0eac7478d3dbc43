"""The suite's side of a puppet. README.md has the protocol."""

import contextlib
import itertools
import json
import queue
import subprocess
import threading
from types import SimpleNamespace

from conformance.registry import registration
from support.waiting import PATIENCE, now, wait_until

PATIENCE_MS = int(PATIENCE * 1000)
# A JVM that starts on a loaded machine needs more than the usual patience.
START_PATIENCE = 60


def ok(answer):
    assert answer.result == "ok", answer
    return answer


class Call:
    """A call in progress. Each answer has `started_at` and `ended_at`, which enclose the call."""

    def __init__(self, number, method):
        self.id = number
        self.method = method
        self.started_at = now()
        self.answers = queue.Queue()

    @property
    def done(self):
        return not self.answers.empty()

    def answer(self, timeout=PATIENCE + 5):
        try:
            answer = self.answers.get(timeout=timeout)
        except queue.Empty:
            raise AssertionError(f"the {self.method} did not end") from None
        assert answer.result != "crashed", answer
        return answer


class Puppet:
    """Its methods may be called from several threads."""

    def __init__(self, world, client, wrapper=(), env=None):
        self.client = client
        entry = registration(client)
        self.process = world.spawn(
            *wrapper,
            *entry.command(),
            env=getattr(entry, "ENV", {}) | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.losses = {}
        self.is_open = False
        self._numbers = itertools.count(1)
        self._calls = {}
        self._writing = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.popen.stdout as lines:
            for line in lines:
                self._file(json.loads(line, object_hook=lambda fields: SimpleNamespace(**fields)))
        with self._writing:
            for call in self._calls.values():
                call.answers.put(SimpleNamespace(result="crashed", error="the puppet has ended"))

    def _file(self, message):
        message.ended_at = now()
        if not hasattr(message, "id"):
            self.losses.setdefault(message.lost, []).append(message)
        elif call := self._calls.get(message.id):
            message.started_at = call.started_at
            if not getattr(message, "more", False):
                del self._calls[message.id]
            call.answers.put(message)

    def end(self):
        """A clean exit lets a sanitizer look for leaks."""
        was_running = self.process.running
        # A SIGCONT during the exit would undo the stop by which the sanitizer halts the threads.
        self.process.resume()
        with contextlib.suppress(BrokenPipeError):
            self.process.popen.stdin.close()
        if was_running:
            assert self.process.wait() == 0

    def start(self, method, lease=None, **fields):
        """None leaves a field out."""
        fields = {name: value for name, value in fields.items() if value is not None}
        with self._writing:
            call = Call(next(self._numbers), method)
            self._calls[call.id] = call
            order = {"id": call.id, "call": method} | ({"lease": lease.id} if lease else {})
            line = json.dumps(order | fields, ensure_ascii=False) + "\n"
            self.process.popen.stdin.write(line.encode())
            self.process.popen.stdin.flush()
        return call

    def call(self, method, lease=None, **fields):
        return self.start(method, lease, **fields).answer()

    def open(self, address):
        ok(self.start("open", address=address and str(address)).answer(START_PATIENCE))
        self.is_open = True

    def start_close(self):
        self.is_open = False
        return self.start("close")

    def start_lock(self, *names, **options):
        """Waits for ever unless `wait_ms` is given."""
        return self.start("lock", names=names, **options)

    def try_lock(self, *names, wait_ms=0, **options):
        return self.start_lock(*names, wait_ms=wait_ms, **options).answer()

    def lock(self, *names, **options):
        return ok(self.try_lock(*names, wait_ms=PATIENCE_MS, **options))

    def unlock(self, lease, **fields):
        return self.call("unlock", lease, **fields).result

    def start_unlock(self, lease):
        """Returns once the lease is over, which must not need an answer from the sidecar."""
        call = self.start("unlock", lease)
        wait_until(lambda: not self.holds(lease))
        return call

    def cancel(self, call):
        ok(self.call("cancel", target=call.id))

    def holds(self, lease):
        return ok(self.call("state", lease)).held

    def deadline(self, lease):
        """The earliest and the latest moment at which the client may think that the lease ends."""
        state = ok(self.call("state", lease))
        assert state.held, state
        left = state.valid_for_ms / 1000
        return SimpleNamespace(
            earliest=state.started_at + left - 0.001, latest=state.ended_at + left + 0.001
        )

    def wait_for_loss(self, lease):
        return wait_until(lambda: self.losses.get(lease.id), "word of the loss")[0]
