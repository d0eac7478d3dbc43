"""The history of a torture run: one file that every process appends to.

A record is a line: the time in nanoseconds on CLOCK_BOOTTIME, a kind, a subject, and details. The
subject of a worker's record is WORKER/CALL, and a WORKER is POD.CLIENT-SEED.

    grant      CALLED WAIT_MS CAPACITY TOKEN MAX_HOLD_MS MIN_HOLD_MS CRASH_DELAY_MS NAME...
    refused    CALLED WAIT_MS RESULT MESSAGE
    valid      UNTIL     the library said that the work may go on until then
    lost       REASON    as sidelock_loss
    read, write          of the fenced resource; the order of the file is the order of arrival
    downgrade, release   written before the call
    reentered
    wrong      MESSAGE   the worker itself saw a wrong answer

    kill WORKER          written before the signal
    pause WORKER, resume WORKER
    fault NAME VICTIM... a fault begins
    abandoned NAME WHY   Redis did not go along with it
    forgetful on|off     Redis may lose writes in between
    epoch ID, open ID    a primary was first heard to be closed in that epoch, and to open
    event NAME           something that a fault brought about, such as a promotion
"""

import collections
import dataclasses
import math
import time

MILLISECOND = 10**6
SECOND = 10**9
EXCLUSIVE, SHARED = 0, -1
LOSSES = {"1": "unconfirmed", "2": "gone", "3": "max_hold", "4": "revoked"}


def note(path, *words):
    line = " ".join(map(str, (time.clock_gettime_ns(time.CLOCK_BOOTTIME), *words)))
    with path.open("ab", buffering=0) as file:
        file.write(f"{line}\n".encode())


@dataclasses.dataclass(slots=True)
class Call:
    id: str
    called: int
    wait: int
    answered: int
    result: str

    @property
    def worker(self):
        return self.id.partition("/")[0]

    @property
    def client(self):
        return self.worker.partition(".")[2].rpartition("-")[0]


@dataclasses.dataclass(slots=True)
class Lease(Call):
    capacity: int
    token: int
    max_hold: int
    min_hold: int
    crash_delay: int
    names: list
    valid_until: int = 0
    downgraded: float = math.inf
    released: float = math.inf
    killed: float = math.inf
    loss: str = ""

    @property
    def end(self):
        """Until when its holder had every right to work."""
        return min(self.valid_until, self.released, self.killed)

    def __str__(self):
        span = f"{self.answered / SECOND:.6f} to {self.end / SECOND:.6f}"
        facts = [f"capacity {self.capacity}", f"token {self.token}", f"valid from {span}"]
        facts += [f"promised until {self.valid_until / SECOND:.6f}"]
        facts += [f"max_hold {self.max_hold / SECOND}"] if self.max_hold else []
        facts += [f"lost as {self.loss}"] if self.loss else []
        return f"{self.id} ({', '.join(facts)})"


class History:
    def __init__(self, lines):
        self.leases = {}
        self.refusals = []
        self.accesses = []
        self.wrong = []
        self.pauses = collections.defaultdict(list)
        self.forgetful = []
        self.faults = collections.Counter()
        self.abandoned = collections.Counter()
        self.events = collections.Counter()
        self.epochs_begun, self.epochs_opened = {}, {}
        self._kills = {}
        for line in lines:
            moment, kind, subject, *details = line.split()
            getattr(self, f"_on_{kind}")(int(moment), subject, details)
        for lease in self.leases.values():
            lease.killed = self._kills.get(lease.worker, math.inf)

    def by_name(self):
        """The leases on each name, in the order of their grants."""
        names = collections.defaultdict(list)
        for lease in sorted(self.leases.values(), key=lambda lease: lease.answered):
            for name in lease.names:
                names[name].append(lease)
        return names

    def _on_grant(self, moment, call, details):
        called, wait, capacity, token, *times = map(int, details[:7])
        options = (*(each * MILLISECOND for each in times), details[7:])
        self.leases[call] = Lease(
            call, called, wait * MILLISECOND, moment, "ok", capacity, token, *options
        )

    def _on_refused(self, moment, call, details):
        called, wait = int(details[0]), int(details[1]) * MILLISECOND
        self.refusals.append(Call(call, called, wait, moment, details[2]))
        if details[2] not in ("busy", "unavailable", "cancelled"):
            self._on_wrong(moment, call, details[2:])

    def _on_valid(self, _moment, call, details):
        self.leases[call].valid_until = int(details[0])

    def _on_lost(self, _moment, call, details):
        self.leases[call].loss = LOSSES[details[0]]

    def _on_read(self, _moment, call, _details):
        self.accesses.append(("read", self.leases[call]))

    def _on_write(self, _moment, call, _details):
        self.accesses.append(("write", self.leases[call]))

    def _on_downgrade(self, moment, call, _details):
        self.leases[call].downgraded = moment

    def _on_release(self, moment, call, _details):
        self.leases[call].released = moment

    def _on_reentered(self, _moment, _call, _details):
        self.events["re-entry"] += 1

    def _on_wrong(self, _moment, call, details):
        self.wrong.append(f"{call}: {' '.join(details)}")

    def _on_kill(self, moment, worker, _details):
        self._kills[worker] = moment

    def _on_pause(self, moment, worker, _details):
        self.pauses[worker].append([moment, math.inf])

    def _on_resume(self, moment, worker, _details):
        self.pauses[worker][-1][1] = moment

    def _on_fault(self, _moment, name, _details):
        self.faults[name] += 1

    def _on_abandoned(self, _moment, name, _details):
        self.abandoned[name] += 1

    def _on_epoch(self, moment, epoch, _details):
        self.epochs_begun.setdefault(epoch, moment)

    def _on_open(self, moment, epoch, _details):
        self.epochs_opened.setdefault(epoch, moment)

    def _on_event(self, _moment, name, _details):
        self.events[name] += 1

    def _on_forgetful(self, moment, switch, _details):
        if switch == "on":
            self.forgetful.append([moment, math.inf])
        elif self.forgetful:
            self.forgetful[-1][1] = min(self.forgetful[-1][1], moment)
