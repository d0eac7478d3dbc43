"""Leases, releases and waits that outlive their sidecar.

The TTL is the default, which is longer than any wait here, so expiry frees no lock.
"""

import pytest

from conformance.marks import LONG_MS, UNCONFIRMED, lacking, rule
from conformance.puppet import ok
from support.api import Code, pb, seconds
from support.boottime import DAY
from support.waiting import now, stays_true, wait_until

MINE = {"owner": "me"}


def wait_until_free(redis):
    wait_until(lambda: redis.lock_keys() == [], "the locks to be freed")


@rule(16, 17, 18, 19, 20)
def test_the_order_of_what_a_new_session_is_sent(app, script):
    script.ask("wait")
    script.hold("shared", {"shared": True})
    earlier, later = script.hold("earlier"), script.hold("later")
    script.hold("exclusive")
    script.hold("permit", {"permits": 2})
    script.hold("also exclusive")
    script.go_away()
    app.start_unlock(earlier)
    app.start_unlock(later)
    script.restart()

    resumes = [script.expect("Acquire").message for _ in range(6)]
    names = [each.names[0] for each in resumes]
    assert [each.resume.receipt.decode() for each in resumes] == names
    assert set(names[:2]) == {"exclusive", "also exclusive"}
    assert set(names[2:4]) == {"shared", "permit"}
    assert names[4:] == ["later", "earlier"]
    releases = [script.expect("Release").message for _ in range(2)]
    assert {each.lease_id for each in releases} == {each.lease_id for each in resumes[4:]}
    assert not any(each.never_received for each in releases)
    wait = script.expect("Acquire").message
    assert (wait.names, wait.HasField("resume")) == (["wait"], False)
    script.sync()


@rule(16)
def test_a_resume_repeats_the_request_with_the_sidecar_s_own_moment(script):
    script.lead = DAY
    options = MINE | {"max_hold_ms": 900_000, "min_hold_ms": 1000, "crash_delay_ms": 2000}
    first = script.admit(script.ask("a", "b", **options), token=41, receipt=b"\x00\xff").request
    latest = script.validity(90)
    script.tell(heartbeat=pb.Heartbeat(validity=latest, number=1))
    script.restart()
    again = script.expect("Acquire").message
    assert (again.resume.token, again.resume.receipt) == (41, b"\x00\xff")
    assert again.resume.held_until_boottime_nanos == latest.held_until_boottime_nanos
    for field in "names", "owner", "permits", "max_hold", "min_hold", "crash_delay":
        assert getattr(again, field) == getattr(first.message, field), field


@rule(6, 7, 16)
def test_a_heartbeat_covers_a_lease_only_once_the_new_session_has_confirmed_it(app, script):
    leases = {name: script.hold(name) for name in ("confirmed", "lost")}
    script.restart()
    resumes = {each.message.names[0]: each for each in (script.expect("Acquire") for _ in leases)}
    script.grant(resumes["confirmed"])
    script.heartbeat(500)
    script.sync()
    assert app.deadline(leases["confirmed"]).earliest > now() + 400
    assert app.deadline(leases["lost"]).earliest < now() + 60
    script.refuse(resumes["lost"], Code.ABORTED)
    assert app.wait_for_loss(leases["lost"]).reason == "gone"
    assert [app.holds(lease) for lease in leases.values()] == [True, False]


@rule(5, 16)
def test_a_resume_does_not_move_the_limit(app, script):
    lease = script.hold(options={"max_hold_ms": 90_000}, limit=script.validity(90))
    script.restart()
    script.grant(script.expect("Acquire"), limit=script.validity(200))
    script.heartbeat(500)
    script.sync()
    assert app.deadline(lease).earliest < now() + 90


@rule(7, 16)
def test_a_confirmation_that_comes_too_late_revives_nothing(app, script):
    lease = script.hold(validity=script.validity(3, grace=60))
    script.restart()
    resume = script.expect("Acquire")
    app.wait_for_loss(lease)
    script.grant(resume)
    script.heartbeat(60)
    stays_true(lambda: not app.holds(lease), 0.1)


@rule(16)
@pytest.mark.parametrize("code", [Code.UNAVAILABLE, Code.RESOURCE_EXHAUSTED])
def test_a_refused_resume_is_tried_again(app, script, code):
    lease = script.hold()
    script.restart()
    resume = script.expect("Acquire")
    refused_at = now()
    script.refuse(resume, code)
    resume = script.expect("Acquire")
    assert now() - refused_at >= 0.045
    assert resume.message.resume.token == lease.token
    script.grant(resume, held_for=300)
    script.sync()
    assert app.deadline(lease).earliest > now() + 200


@rule(14, 17)
def test_a_downgrade_waits_until_its_lease_is_confirmed(app, script):
    lease = script.hold()
    script.restart()
    resume = script.expect("Acquire")
    app.start("downgrade", lease)
    assert script.is_quiet(0.2)
    script.grant(resume)
    assert script.expect("Downgrade").message.lease_id == resume.message.lease_id


@rule(14, 16)
def test_a_downgrade_that_a_re_entry_overtook_admits_no_readers(app, script):
    outer = script.hold(options=MINE)
    inner = script.ask("a", **MINE)
    downgrading = app.start("downgrade", outer)
    wait_until(lambda: downgrading.done or not script.is_quiet(0))
    script.admit(inner, hold_count=2)
    script.restart()
    assert script.expect("Acquire").message.mode != pb.MODE_SHARED


@rule(16, 19)
def test_a_re_entry_is_resumed_before_its_outer_lease_is_released(app, script):
    outer = script.hold(options=MINE, receipt=b"outer")
    script.hold(options=MINE, receipt=b"inner", hold_count=2)
    script.go_away()
    app.start_unlock(outer)
    script.restart()
    resumes = [script.expect("Acquire").message for _ in range(2)]
    assert [each.resume.receipt for each in resumes] == [b"inner", b"outer"]
    assert script.expect("Release").message.lease_id == resumes[1].lease_id


def resumed_names(script):
    """What a new session is asked to resume. That comes before any new request."""
    script.app.start_lock("new")
    script.restart()
    names = []
    while (request := script.expect()).method != "Acquire" or request.message.names != ["new"]:
        names += request.message.names if request.method == "Acquire" else []
    return names


@rule(18, 21)
@pytest.mark.parametrize(("hand_over_time", "repeated"), [(0, ["a"]), (600, [])])
def test_a_release_that_may_have_been_a_hand_over_is_not_repeated(
    app, script, hand_over_time, repeated
):
    app.start_unlock(script.hold(hand_over_time=hand_over_time))
    script.expect("Release")
    assert resumed_names(script) == repeated


@rule(21)
@lacking("refusal of 0.1")
def test_any_release_may_have_been_a_hand_over_in_version_0_1(app, script):
    script.api_level = 0
    app.start_unlock(script.hold())
    script.expect("Release")
    assert resumed_names(script) == []


@rule(18, 21)
def test_a_release_that_was_never_sent_is_always_completed(app, script):
    lease = script.hold(hand_over_time=600)
    script.go_away()
    app.start_unlock(lease)
    assert resumed_names(script) == ["a"]


@rule(18)
def test_a_confirmed_release_is_not_repeated(app, script):
    app.start_unlock(script.hold())
    script.confirm(script.expect("Release"))
    script.sync()
    assert resumed_names(script) == []


@rule(18)
def test_a_release_is_forgotten_with_its_lease(app, script):
    lease = script.hold(held_for=2)
    app.start_unlock(lease)
    script.expect("Release")
    assert script.is_quiet(2.3)
    assert resumed_names(script) == []


@rule(22)
@pytest.mark.parametrize("inner", ["unlocked", "shared"])
def test_no_resume_opens_a_lock_under_an_owner_that_is_still_stopping(app, script, inner):
    outer = script.hold(options=MINE)
    lease = script.hold(options=MINE | {"shared": inner == "shared"}, hold_count=2)
    script.hold("unrelated", MINE | {"shared": True})
    script.lose(outer)
    app.wait_for_loss(outer)
    script.go_away()
    if inner == "unlocked":
        app.start_unlock(lease)
    assert resumed_names(script) == ["unrelated"]


@rule(17, 22)
def test_a_shared_lease_that_was_held_back_is_resumed_once_its_owner_has_stopped(app, script):
    outer = script.hold(options=MINE, held_for=600)
    script.hold(options=MINE | {"shared": True}, held_for=600, hold_count=2, receipt=b"inner")
    script.lose(outer, grace=600)
    app.wait_for_loss(outer)
    script.restart()
    assert script.is_quiet(0.2)
    assert app.unlock(outer) == "lost"
    assert script.expect("Acquire").message.resume.receipt == b"inner"


@rule(22)
@pytest.mark.parametrize("lost", ["before the restart", "while it is away", "and over"])
def test_a_release_keeps_the_lock_closed_for_a_lease_that_was_left_out(app, script, lost):
    outer = script.hold(options=MINE, held_for=600)
    unrelated = script.hold("unrelated", MINE, held_for=600)
    if lost == "while it is away":
        inner = script.hold(options=MINE, hold_count=2, validity=script.validity(2, grace=600))
        script.go_away()
    else:
        inner = script.hold(options=MINE, held_for=600, hold_count=2)
        script.lose(inner, grace=600)
    app.wait_for_loss(inner)
    script.restart()
    for _ in range(2):
        script.grant(script.expect("Acquire"), held_for=600)
    if lost == "and over":
        assert app.unlock(inner) == "lost"

    for lease, is_kept in (unrelated, False), (outer, lost != "and over"):
        app.start_unlock(lease)
        release = script.expect("Release")
        assert release.message.keep_closed == is_kept
        script.confirm(release)


@rule(22)
def test_a_release_keeps_the_lock_closed_for_a_shared_lease_that_is_held_back(app, script):
    stopping, unlocked = script.hold("a", MINE, held_for=600), script.hold("b", MINE, held_for=600)
    script.admit(script.ask("a", "b", shared=True, wait_ms=600_000, **MINE), held_for=600)
    script.lose(stopping, grace=600)
    app.wait_for_loss(stopping)
    script.go_away()
    app.start_unlock(unlocked)
    script.restart()
    assert script.expect("Acquire").message.names == ["b"]
    assert script.expect("Release").message.keep_closed


@rule(16, 17)
def test_a_downgrade_that_a_re_entry_overtook_keeps_the_order_of_resumes(app, script):
    script.hold("a", MINE | {"shared": True}, held_for=600)
    downgraded = script.admit(script.ask("a", "b", wait_ms=600_000, **MINE), held_for=600)
    re_entry = script.ask("b", wait_ms=600_000, **MINE)
    app.call("downgrade", downgraded)
    script.admit(re_entry, held_for=600)
    script.restart()
    is_shared = [script.expect("Acquire").message.mode == pb.MODE_SHARED for _ in range(3)]
    assert is_shared == sorted(is_shared)


def take_every_kind(app):
    leases = [
        app.lock("outer", "p", **MINE),
        app.lock("outer", "q", **MINE),
        app.lock("read", shared=True),
        app.lock("pool", permits=3),
        app.lock("x", "y", max_hold_ms=LONG_MS, crash_delay_ms=LONG_MS),
        app.lock("downgraded"),
    ]
    ok(app.call("downgrade", leases[-1]))
    return leases


@rule(16, 17, 20)
@pytest.mark.threads
def test_every_kind_of_lease_is_resumed_with_no_action(redis, app, sidecar, elsewhere):
    blocker = elsewhere.acquire("awaited")
    leases = take_every_kind(app)
    waiting = app.start_lock("awaited")
    sidecar.wait_for_waiters(1)

    def summary():
        return sorted((list(each.names), each.mode, each.token) for each in sidecar.status().leases)

    before = summary()
    for _ in range(2):
        sidecar.restart()
        wait_until(lambda: summary() == before and sidecar.status().held == len(leases))
    elsewhere.unlock(blocker)
    leases.append(ok(waiting.answer()))
    assert [app.unlock(lease) for lease in leases] == ["ok"] * len(leases)
    assert redis.lock_keys() == []
    assert not any(lease.id in app.losses for lease in leases)


@rule(14, 18, 19)
@pytest.mark.threads
@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_every_kind_of_unlock_is_completed_after_a_restart(app, sidecar, redis, fault):
    kept, leases = app.lock("kept"), take_every_kind(app)
    getattr(sidecar, fault)()
    for unlocking in [app.start_unlock(lease) for lease in leases]:
        assert unlocking.answer().result in UNCONFIRMED
    sidecar.restart()
    wait_until(lambda: redis.lock_keys() == ["sidelock:kept"])
    wait_until(lambda: [each.token for each in sidecar.status().leases] == [kept.token])


@rule(14, 17)
def test_a_downgrade_in_an_outage_admits_readers_unless_it_was_re_entered(app, sidecar, elsewhere):
    leases = [app.lock("a", **MINE), app.lock("a", "b", **MINE), app.lock("c")]
    sidecar.kill()
    results = [call.answer().result for call in [app.start("downgrade", leases[i]) for i in (0, 2)]]
    assert results in (["invalid", "unavailable"], ["unavailable", "unavailable"])
    sidecar.start()
    elsewhere.acquire("c", mode=pb.MODE_SHARED)
    elsewhere.busy("a", mode=pb.MODE_SHARED)
    assert app.holds(leases[1])
    assert app.holds(leases[2])


@rule(14)
@pytest.mark.parametrize("kind", [{"permits": 2}, {"once_ms": LONG_MS}], ids=["permit", "job"])
def test_a_downgrade_that_could_never_be_resumed_is_refused_in_an_outage(app, script, kind):
    lease = script.hold(options=kind)
    script.go_away()
    assert app.call("downgrade", lease).result == "invalid"
    script.restart()
    assert script.expect("Acquire").message.mode != pb.MODE_SHARED


@rule(16, 17, 18)
def test_a_read_inside_a_write_admits_readers_only_after_the_write(app, sidecar, elsewhere):
    writer, reader = app.lock("a", **MINE), app.lock("a", shared=True, **MINE)
    sidecar.restart()
    wait_until(lambda: sidecar.status().held == 2)
    elsewhere.busy("a", mode=pb.MODE_SHARED)
    sidecar.kill()
    app.start_unlock(writer)
    sidecar.start()
    elsewhere.unlock(elsewhere.acquire("a", mode=pb.MODE_SHARED))
    elsewhere.busy("a")
    assert app.unlock(reader) == "ok"


@rule(16)
def test_a_lease_that_went_during_the_restart_is_lost(app, sidecar, redis):
    lease = app.lock("a")
    sidecar.kill()
    redis.connect().delete("sidelock:a")
    sidecar.start()
    assert app.wait_for_loss(lease).reason == "gone"
    assert app.unlock(lease) == "lost"


@rule(19)
@pytest.mark.parametrize("unlocked", [0, 1], ids=["outer", "inner"])
def test_a_late_release_spares_the_owners_other_lease(app, sidecar, elsewhere, unlocked):
    leases = [app.lock("a", "only 0", **MINE), app.lock("a", "only 1", **MINE)]
    sidecar.kill()
    app.start_unlock(leases.pop(unlocked))
    sidecar.start()
    elsewhere.acquire(f"only {unlocked}")
    elsewhere.busy("a")
    assert app.unlock(leases[0]) == "ok"
    elsewhere.acquire("a")


@rule(4, 18)
def test_a_release_that_redis_never_got_is_repeated(world, redis, proxy, launch):
    sidecar = world.sidecar(proxy)
    app = launch(sidecar)
    lease = app.lock("a")
    proxy.refuse()
    assert app.unlock(lease) in UNCONFIRMED
    sidecar.restart(wait="socket")
    wait_until(lambda: sidecar.status().sessions, "the client to reconnect")
    sidecar.kill()
    proxy.heal()
    sidecar.start()
    wait_until_free(redis)


@rule(18)
def test_repeating_a_release_that_redis_ran_spares_the_next_holder(world, redis, proxy, launch):
    rival = world.sidecar(redis).session()
    sidecar = world.sidecar(proxy)
    app = launch(sidecar)
    lease, witness = app.lock("a"), app.lock("witness")
    rival.busy("witness")
    proxy.hold_replies()
    app.start_unlock(lease)
    next_lease = rival.acquire("a")
    sidecar.kill()
    app.start_unlock(witness)
    proxy.heal()
    sidecar.start()
    rival.acquire("witness")
    assert [holder.token for holder in rival.inspect("a").holders] == [next_lease.token]
    rival.unlock(next_lease)


@rule(18)
def test_a_late_release_keeps_the_min_hold_and_drops_the_crash_delay(app, sidecar):
    lease = app.lock("a", min_hold_ms=100_000, crash_delay_ms=LONG_MS)
    wait_until(lambda: seconds(sidecar.inspect("a").holders[0].remaining_ttl) > 100)
    sidecar.kill()
    app.start_unlock(lease)
    sidecar.start()
    wait_until(lambda: sidecar.inspect("a").holders[0].gone)
    assert 50 < seconds(sidecar.session().busy("a").remaining_ttl) <= 101
