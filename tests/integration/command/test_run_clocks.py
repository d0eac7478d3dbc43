"""`run`, when its CLOCK_BOOTTIME is not the sidecar's. The library's tests have more."""

import signal

import pytest

from integration.command.helpers import LOST, Job, Member, Pod
from support.api import pb
from support.boottime import A_DAY_AHEAD, DAY, needs_time_namespaces, reading, validity
from support.paths import program
from support.scripted_sidecar import ScriptedSidecar
from support.waiting import stays_true


@pytest.mark.parametrize("end", ["silence", "limit", "loss"])
def test_a_day_behind_the_job_is_killed_in_time(world, end):
    sidecar = ScriptedSidecar(world)
    script = "trap '' TERM; echo started; sleep 100"
    run = world.spawn(program("sidelock"), "run", "--socket", sidecar.socket, "job", "-c", script)
    sidecar.open_session()
    request = sidecar.expect("Acquire")
    sidecar.grant(
        request,
        validity=validity(2 if end == "silence" else 600, lead=DAY),
        limit=validity(2 if end == "limit" else 600, lead=DAY),
    )
    run.wait_for_log("started")
    if end == "loss":
        sidecar.tell(
            lost=pb.Loss(
                lease_id=request.message.lease_id,
                grace={"seconds": 1},
                ends_at_boottime_nanos=reading(DAY + 1),
            )
        )
    assert run.wait() == LOST


@needs_time_namespaces
def test_a_day_behind_a_job_outlives_a_restart_but_not_a_frozen_sidecar(world, redis):
    pod = Pod(world, world.sidecar(redis, ttl="3s", wrapper=A_DAY_AHEAD))
    job = Job(pod, "job")
    pod.sidecar.restart()
    stays_true(lambda: len(job.alive) == 3, 3.2)
    pod.sidecar.pause()
    world.sidecar(redis).session().acquire("job")
    assert job.alive == []
    assert job.run.wait() == LOST


@needs_time_namespaces
def test_a_day_ahead_a_job_outlives_its_ttl_but_not_a_frozen_sidecar(world, redis):
    pod = Pod(world, world.sidecar(redis, ttl="3s"))
    run = pod.start("run", "job", "-c", "echo started $$; exec sleep 100", wrapper=A_DAY_AHEAD)
    command = Member(world, int(run.wait_for_log(r"started (\d+)\n")[1]))
    stays_true(lambda: command.can_run, 3.2)
    pod.sidecar.pause()
    world.sidecar(redis).session().acquire("job")
    assert not command.can_run
    assert run.wait() == LOST


@needs_time_namespaces
def test_a_day_behind_it_does_not_start_on_a_grant_that_ran_out_in_the_socket(world, redis):
    pod = Pod(world, world.sidecar(redis, wrapper=A_DAY_AHEAD))
    session = pod.sidecar.session()
    earlier = session.acquire("job")
    run = pod.start("run", "--max-hold", "1s", "job", "--", "echo", "started")
    run.wait_for_log("waiting")
    pod.sidecar.wait_for_waiters(1)
    guard = Member(world, Member(world, run.pid).child)
    guard.freeze()
    session.unlock(earlier)
    session.acquire("job")
    guard.signal(signal.SIGCONT)
    pod.sidecar.wait_for_waiters(1)
    assert "started" not in run.log
