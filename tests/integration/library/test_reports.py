"""Status, Inspect, List, Watch, Pods and Diagnose, as C structs."""

from integration.library.puppet import PATIENCE_MS, Puppet, ok
from support.api import pb
from support.scripted_sidecar import ScriptedSidecar
from support.waiting import wait_until


def test_status_shows_leases_and_waiters(app, rival, sidecar, redis):
    lease = app.lock("b", more_names=["a"], permits=1, owner="job")
    rival.lock_async("a", permits=1)
    sidecar.wait_for_waiters(1)
    status = ok(app.call("status"))
    assert (status.identity, status.version) == ("pod-1", sidecar.status().version)
    assert (status.ttl_ms, status.sessions, status.held, status.waiting) == (30_000, 2, 1, 1)
    assert (status.state, status.topology) == (pb.REDIS_STATE_READY, "single")
    assert str(redis.port) in status.address

    waiting, held = sorted(status.leases, key=lambda each: each.state)
    assert (waiting.state, waiting.token) == (pb.LEASE_STATE_WAITING, 0)
    assert (held.names, held.mode, held.permits) == (["a", "b"], pb.MODE_PERMITS, 1)
    assert (held.token, held.hold_count, held.waiters) == (lease.token, 1, 1)
    assert (held.owner, held.client) == ("job", f"library_puppet[{app.process.pid}]")
    assert 0 <= held.age_ms < held.valid_for_ms <= 30_000

    ping = ok(app.call("ping"))
    assert (ping.held, ping.leases) == (1, [])


def test_status_and_list_gather_every_page(app, sidecar):
    names = [f"job*{number:04}" for number in range(1100)]
    session = sidecar.session()
    for acquiring in [session.start_acquire(name) for name in [*names, "jobless"]]:
        acquiring.result()
    assert sorted(each.names[0] for each in app.call("status").leases) == [*names, "jobless"]
    assert [lock.name for lock in app.call("list", prefix="job*").locks] == names
    assert ok(app.call("list", prefix="none")).locks == []


def test_inspect_shows_holders_and_waiting_pods(world, redis, app):
    free = ok(app.call("inspect", name="a"))
    assert (free.name, free.mode, free.holders) == ("a", pb.MODE_UNSPECIFIED, [])
    lease = app.lock("a", shared=True)
    Puppet(world, world.sidecar(redis).socket).lock_async("a")
    wait_until(lambda: app.call("inspect", name="a").waiting == ["pod-2"])
    lock = app.call("inspect", name="a")
    assert (lock.mode, lock.holder_total, lock.foreign) == (pb.MODE_SHARED, 1, False)
    (holder,) = lock.holders
    assert (holder.identity, holder.token, holder.hold_count) == ("pod-1", lease.token, 1)
    assert 0 <= holder.age_ms < holder.remaining_ttl_ms <= 30_000


def test_a_watch_goes_on_through_a_restart(app, rival, sidecar):
    def watch(wait_ms=PATIENCE_MS):
        return app.call("watch", name="leader", wait_ms=wait_ms)

    assert watch().holders == []
    assert not hasattr(ok(watch(20)), "holders")
    lease = rival.lock("leader")
    assert watch().holders[0].token == lease.token
    sidecar.kill()
    assert watch().result == "unavailable"
    assert not hasattr(ok(watch(300)), "holders")
    sidecar.start()
    assert wait_until(lambda: getattr(watch(), "holders", None))[0].token == lease.token
    app.call("watch")


def test_pods_gives_the_roster(world, redis, app, sidecar):
    world.sidecar(redis, ttl="5s")
    ok(app.call("forget_old_version"))
    pods = ok(app.call("pods")).pods
    assert [(each.identity, each.ttl_ms, each.is_self) for each in pods] == [
        (sidecar.identity, 30000, True),
        ("pod-2", 5000, False),
    ]


def test_diagnose_gives_the_sidecars_findings(app, sidecar):
    expected = sidecar.control.call("Diagnose").findings
    findings = ok(app.call("diagnose")).findings
    assert findings
    assert all(finding.detail for finding in findings)
    assert [(each.subject, each.severity, each.remedy) for each in findings] == [
        (each.subject, each.severity, each.remedy) for each in expected
    ]


def test_a_list_is_sorted_and_has_each_name_once(world):
    sidecar = ScriptedSidecar(world)
    app = Puppet(world, sidecar.socket)
    app.start("list")
    sidecar.accept()
    for token, names, following in ("", "ba", "x"), ("x", "", "y"), ("y", "cb", ""):
        request = sidecar.expect("List")
        assert request.message.page_token == token
        locks = [pb.Lock(name=name) for name in names]
        sidecar.reply(request, pb.ListResponse(locks=locks, next_page_token=following))
    assert [lock.name for lock in ok(app.answer()).locks] == ["a", "b", "c"]
