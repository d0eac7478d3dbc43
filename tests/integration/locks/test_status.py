"""What a sidecar says of its own leases."""

from support.api import Code, pb, seconds
from support.client import refused


def test_status_names_the_sidecar_and_its_redis(fleet):
    status = fleet.pod(ttl="12s", identity="shop-7").status()

    assert (status.identity, seconds(status.ttl)) == ("shop-7", 12)
    assert status.version
    assert status.redis.state == pb.REDIS_STATE_READY
    assert status.redis.topology == fleet.topology.replace("replica", "single")
    assert "127.0.0.1:" in status.redis.address
    assert (status.sessions, status.held, status.waiting, list(status.leases)) == (0, 0, 0, [])


def test_status_shows_each_lease_and_waiter(sidecar):
    holder, other = sidecar.session(client="billing[41]"), sidecar.session(client="cron[7]")
    lease = holder.acquire("stock", owner="worker")
    holder.acquire("stock", owner="worker")
    holder.acquire("zebra", "apple", permits=3)
    other.start_acquire("stock", mode=pb.MODE_SHARED)
    sidecar.wait_for_waiters(1)

    status = sidecar.status()

    assert (status.sessions, status.held, status.waiting) == (2, 3, 1)
    shown = {each.mode: each for each in status.leases}
    held, permit, waiting = shown[pb.MODE_EXCLUSIVE], shown[pb.MODE_PERMITS], shown[pb.MODE_SHARED]
    assert (held.names, held.owner, held.client) == (["stock"], "worker", "billing[41]")
    assert (held.state, held.hold_count, held.token) == (pb.LEASE_STATE_HELD, 2, lease.token)
    assert (held.renewals <= 1, held.waiters) == (True, 1)
    assert 0 < seconds(held.age) < 15 < seconds(held.valid_for) <= 30
    assert (permit.names, permit.permits) == (["apple", "zebra"], 3)
    assert (waiting.state, waiting.client, waiting.token) == (pb.LEASE_STATE_WAITING, "cron[7]", 0)


def test_pages_show_each_lasting_lease_once_while_others_come_and_go(sidecar):
    session = sidecar.session()
    lasting = [session.start_acquire(f"lasting:{number}") for number in range(600)]
    passing = [session.start_acquire(f"passing:{number}") for number in range(40)]
    for waiter in lasting + passing:
        waiter.result()

    seen = []
    for page in session.pages("Status", page_size=25):
        assert len(page.leases) <= 25
        seen += [lease.names[0] for lease in page.leases if lease.names[0].startswith("lasting")]
        session.unlock(passing.pop(0))
        passing.append(session.acquire(f"new:{session.new_lease_id()}"))

    assert sorted(seen) == sorted(f"lasting:{number}" for number in range(600))
    for size in (0, 501, 2**32 - 1):
        assert len(session.status(page_size=size).leases) == 500


def test_a_page_of_the_largest_leases_fits_a_stock_client(sidecar):
    session = sidecar.session()
    names = [f"{number:02}".ljust(1024, "n") for number in range(64)]
    for _ in range(80):
        session.acquire(*names, owner="worker")

    pages = sidecar.client("grpc").pages("Status")

    assert sum(len(page.leases) for page in pages) == 80


def test_a_bad_page_token_is_refused(sidecar):
    for method in ("Status", "List"):
        with refused(Code.INVALID_ARGUMENT, "token"):
            sidecar.control.call(method, page_token="not a token")


def test_status_never_waits_for_redis(world, proxy):
    session = world.sidecar(proxy).session()
    session.acquire("stock")
    proxy.black_hole()

    assert session.status().held == 1


def test_locking_writes_no_log_lines(sidecar):
    session = sidecar.session()
    before = sidecar.log

    for number in range(50):
        session.unlock(session.acquire(f"order:{number}"))

    assert sidecar.log.count("\n") <= before.count("\n") + 1
