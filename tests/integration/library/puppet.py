"""An application that links the library, and does as it is told. See puppet.c."""

import json
import select
import subprocess
from types import SimpleNamespace

from support.paths import program
from support.waiting import PATIENCE

FOREVER = 2**63 - 1
PATIENCE_MS = int(PATIENCE * 1000)
LOCK, UNLOCK, LOSS = 1, 2, 3


class Puppet:
    def __init__(self, world, socket, wrapper=(), env=None):
        self.process = world.spawn(
            *wrapper,
            program("library_puppet"),
            env=env or {"SIDELOCK_SOCKET": socket},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        world.callback(self._end)

    def _end(self):
        """A clean exit lets the sanitizer look for leaks."""
        popen = self.process.popen
        if self.process.running:
            self.process.resume()
            popen.stdin.close()
            assert self.process.wait() == 0
        popen.stdout.close()

    def start(self, call, lease=None, **fields):
        """Begins a call. answer() gives its end."""
        if lease:
            fields |= {"id": lease.id, "token": lease.token}
        self.process.popen.stdin.write(json.dumps({"call": call} | fields).encode())
        self.process.popen.stdin.flush()

    def has_answered(self, timeout=0):
        return bool(select.select([self.process.popen.stdout], [], [], timeout)[0])

    def answer(self):
        assert self.has_answered(PATIENCE + 5), "the call did not end"
        line = self.process.popen.stdout.readline()
        assert line, f"the application ended with {self.process.wait()}"
        return json.loads(line, object_hook=lambda fields: SimpleNamespace(**fields))

    def call(self, call, lease=None, **fields):
        self.start(call, lease, **fields)
        return self.answer()

    def try_lock(self, name, **options):
        return self.call("lock", name=name, **options)

    def lock(self, name, **options):
        return ok(self.call("lock", name=name, wait_ms=PATIENCE_MS, **options))

    def lock_async(self, name, wait_ms=FOREVER, **options):
        return ok(self.call("lock", name=name, wait_ms=wait_ms, background=True, **options)).request

    def unlock(self, lease):
        return self.call("unlock", lease).result

    def describe(self, lease):
        return self.call("describe", lease)

    def holds(self, lease):
        return self.describe(lease).held

    def event(self, kind):
        event = self.call("event", wait_ms=PATIENCE_MS)
        assert event, "no event came"
        assert event.type == kind, event
        return event

    def has_event(self):
        return self.call("event", wait_ms=0) is not None


def ok(answer):
    assert answer.result == "ok", answer
    return answer
