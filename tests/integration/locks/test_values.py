"""What is shown with a holder: its value, and its client."""

import pytest

from support.api import Code, pb
from support.client import refused
from support.waiting import wait_until

# Nothing in it may be taken for a separator, a pattern or a format.
AWKWARD = " 10.0.0.7:80 %s %1 \n\r\t\x1b[2J\"'\\ é\u202e😀 "
MODES = [{}, {"mode": pb.MODE_SHARED}, {"max_hold": 600}, {"permits": 2}]


def shown(client, name):
    return [(holder.client, holder.value) for holder in client.inspect(name).holders]


def wait_until_shown(client, name, *holders):
    wait_until(lambda: shown(client, name) == list(holders), f"{name} to show {holders}")


def test_a_holder_is_shown_with_its_client_and_value_in_every_mode(fleet):
    session, observer = fleet.pod().session(client="shop[7] a:b"), fleet.session()
    for number, mode in enumerate(MODES[: 3 if fleet.topology == "redlock" else 4]):
        for value in ("", AWKWARD, "é" * 512):
            names = [f"{number}-{len(value)}-{each}" for each in range(1 + number % 2)]
            lease = session.acquire(*names, value=value, **mode)

            for name in names:
                wait_until_shown(observer, name, ("shop[7] a:b", value))
            assert [each.value for each in session.status().leases] == [value]
            wait_until(
                lambda n=names[0], v=value: observer.list()[n].holders[0].value == v,
                "the list",
                ignoring=KeyError,
            )
            session.unlock(lease)
    fleet.wait_until_empty()


def test_shared_holders_have_their_own_and_take_them_along(fleet):
    pod = fleet.pod()
    first, second = pod.session(client="first"), pod.session(client="second")
    lease = first.acquire("a", value="one")
    first.downgrade(lease)
    second.acquire("a", mode=pb.MODE_SHARED, value="two")
    wait_until_shown(first, "a", ("first", "one"), ("second", "two"))
    fleet.wait_until_stored("a")

    first.unlock(lease)

    wait_until(lambda: "first" not in str(fleet.on_key("HGETALL", "a")), "the note to go")
    assert shown(first, "a") == [("second", "two")]


def test_a_watcher_hears_of_a_value_long_before_any_renewal(fleet):
    session, observer = fleet.sessions(2, ttl="10m")
    watch = observer.watch("leader")
    watch.event("lock")

    def hears(value):
        while [holder.value for holder in watch.event("lock").holders] != [value]:
            pass

    session.acquire("leader", owner="me", value="10.0.0.7:80")
    hears("10.0.0.7:80")
    inner = session.acquire("leader", owner="me", value="10.0.0.7:81")
    hears("10.0.0.7:81")
    session.unlock(inner)
    hears("10.0.0.7:80")


def test_a_lease_with_a_value_takes_no_part_in_hand_overs(sidecar):
    session = sidecar.session()
    values = ["", "", "a", "", "", "b", "c", "", ""]
    for _ in range(3):
        lease = session.acquire("a")
        waiters = [session.start_acquire("a", value=value) for value in values]
        for value, waiter in zip(values, waiters, strict=True):
            session.start_release(lease)
            lease = waiter.result()
            if value:
                assert lease.hand_over_time.ToNanoseconds() == 0
                wait_until_shown(session, "a", ("test", value))
        assert shown(session, "a")[0][1] == ""
        session.unlock(lease)


def test_the_client_follows_a_hand_over(sidecar):
    first, second = sidecar.session(client="first"), sidecar.session(client="second")

    def attempt():
        blocker = first.acquire("a")
        earlier = first.start_acquire("a")
        sidecar.wait_for_waiters(1)
        later = second.start_acquire("a")
        sidecar.wait_for_waiters(2)
        first.start_release(blocker)
        first.start_release(earlier.result())
        wait_until_shown(first, "a", ("second", ""))
        second.unlock(later.result())
        return later.result().token == earlier.result().token + 1

    wait_until(attempt, "a hand-over")


def test_a_closed_lock_shows_who_closed_it_but_no_value(sidecar):
    session = sidecar.session()
    lease = session.acquire("a", value="10.0.0.7:80", min_hold=600)
    wait_until_shown(session, "a", ("test", "10.0.0.7:80"))

    session.unlock(lease)

    wait_until_shown(session, "a", ("test", ""))


def test_a_value_survives_a_resume_which_names_the_new_session(fleet):
    before = fleet.session()
    lease = before.acquire("a", value=AWKWARD)
    fleet.wait_until_stored("a")

    after = before.pod.restart().session(client="again")
    after.start_resume(before, lease, "a", value=AWKWARD).result()

    wait_until_shown(after, "a", ("again", AWKWARD))


def test_many_long_values_make_a_sample_of_bounded_size(fleet):
    session = fleet.session()
    for waiter in [
        session.start_acquire("a", mode=pb.MODE_SHARED, value="v" * 1024) for _ in range(100)
    ]:
        waiter.result()

    wait_until(lambda: shown(session, "a") == [("test", "v" * 1024)] * 63, "64 KiB of them")
    listed = session.list()["a"]
    assert (len(listed.holders), listed.holder_count) == (2, 100)


@pytest.mark.parametrize("value", ["v" * 1025, "é" * 513, "a\0b"], ids=["long", "bytes", "nul"])
def test_a_bad_value_is_refused(sidecar, value):
    with refused(Code.INVALID_ARGUMENT, "the value"):
        sidecar.session().acquire("a", value=value)
    with refused(Code.INVALID_ARGUMENT, "the value"):
        sidecar.client().hold("a", value=value).result()


def test_a_label_cannot_pass_for_a_value(sidecar):
    session = sidecar.session(client="shop\0evil.example:80")
    session.acquire("a")
    wait_until_shown(session, "a", ("shop", ""))
