"""`run`, when its CLOCK_BOOTTIME is not the sidecar's. The library's tests have more."""

import pytest

from integration.command.helpers import LOST, UNAVAILABLE, Job, Pod
from integration.library.scripted_sidecar import ScriptedSidecar
from support.api import pb
from support.boottime import A_DAY_AHEAD, DAY, needs_time_namespaces, validity
from support.paths import program
from support.waiting import now, stays_true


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
                ends_at_boottime_nanos=round((now() + DAY + 1) * 1e9),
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
def test_a_day_ahead_it_names_the_clock_and_starts_nothing(pod):
    run = pod.start("run", "job", "--", "echo", "started", wrapper=A_DAY_AHEAD)
    assert run.wait() == UNAVAILABLE
    assert "ahead of the sidecar's" in run.log
    assert "started" not in run.log
    pod.sidecar.session().acquire("job", wait=5)
