"""One lease of every kind, and the calls that conflict with each."""

from support.api import pb

SHARED = {"mode": pb.MODE_SHARED}


class EveryKind:
    """Held by `session`, on names that begin with `stem`."""

    def __init__(self, session, stem=""):
        self.session = session
        self._by_name = {}
        self.leases = []
        # Redlock refuses permits.
        self._pool = [{"permits": 2}] * (session.status().redis.topology != "redlock")
        for names, fields in [
            (["plain"], {}),
            (["entered"], {"owner": "worker"}),
            (["entered"], {"owner": "worker"}),
            (["shared"], SHARED),
            *((["pool"], permits) for permits in self._pool * 2),
            (["left", "right"], {}),
            (["limited"], {"max_hold": 600}),
            (["guarded"], {"crash_delay": 600}),
            (["downgraded"], {}),
        ]:
            self.leases.append(session.acquire(*(stem + name for name in names), **fields))
            for name in names:
                self._by_name.setdefault(stem + name, set()).add(self.leases[-1].token)
        session.downgrade(self.leases[-1])
        self._stem = stem

    def are_held(self):
        return all(map(self.session.holds, self.leases))

    def exclude(self, rival):
        """The rival sees these very holders, and is refused in each mode that conflicts."""
        identity = self.session.pod.identity
        for name, tokens in self._by_name.items():
            holders = rival.inspect(name).holders
            assert [each.identity for each in holders] == [identity] * len(tokens), name
            assert {each.token for each in holders} == tokens, name
            for mode in ({}, SHARED, *self._pool):
                if mode is SHARED and name.removeprefix(self._stem) in ("shared", "downgraded"):
                    rival.unlock(rival.acquire(name, **mode))
                else:
                    assert rival.busy(name, **mode).holder == identity, name
        assert self.are_held()

    def pass_to(self, rival):
        waiters = {name: rival.start_acquire(name) for name in self._by_name}
        for lease in self.leases:
            self.session.unlock(lease)
        for name, waiter in waiters.items():
            assert waiter.result().token > max(self._by_name[name]), name
            rival.unlock(waiter)
