"""A grant that no client received makes no job skip its run."""

import contextlib

import pytest

from support.api import Code, pb
from support.client import refused


@pytest.mark.timed
def test_a_job_runs_after_a_stall_in_which_its_first_sidecar_stopped(fleet):
    first = fleet.session()
    options = {"report": {"min_hold": 1800}, "migration": {"crash_delay": 1800}}
    options["pages"] = {"min_hold": 1800, "mode": pb.MODE_SHARED}
    for name in options:
        first.unlock(first.acquire(name))

    with contextlib.ExitStack() as stall:
        for server in fleet.deployment.primaries:
            stall.callback(server.resume)
            server.pause()
        for attempt in [first.start_acquire(name, wait=0, **options[name]) for name in options]:
            with refused(Code.UNAVAILABLE):
                attempt.result()
        first.pod.stop()

    retry = fleet.session()
    for name in options:
        retry.acquire(name, wait=5)
