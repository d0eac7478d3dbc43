"""Runs scenarios.c. Those marked `threads` also run under TSan, which does not support fork."""

import subprocess

import pytest

from support.paths import program
from support.waiting import wait_until

WITH_THREADS = [
    "threads_exclude_each_other",
    "threads_serve_each_other",
    "a_lease_outlives_its_thread",
    "handles_are_strangers",
    "shutdown_ends_waits_and_keeps_leases",
    "an_idle_line_is_served",
    "cancelling_a_thread_waits_for_its_call",
    "async_calls_complete_once",
    "async_and_blocking_calls_mix",
    "a_request_is_sent_when_the_loop_stops_draining",
    "releases_complete_after_a_close",
]
WITH_FORK = ["a_child_has_a_session_of_its_own", "a_child_keeps_no_lease_alive"]


def start(world, sidecar, name):
    return world.spawn(
        program("library_scenarios"), name, env=sidecar.client_env, stdin=subprocess.PIPE
    )


def finish(scenario):
    scenario.popen.stdin.close()
    assert scenario.wait(60) == 0


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.threads) for name in WITH_THREADS] + WITH_FORK
)
def test_scenario(world, redis, sidecar, name):
    finish(start(world, sidecar, name))
    wait_until(lambda: redis.lock_keys() == [])


@pytest.mark.threads
def test_threads_ride_out_restarts(world, redis):
    sidecar = world.sidecar(redis, ttl="2s")
    scenario = start(world, sidecar, "threads_ride_out_restarts")
    for _ in range(2):
        wait_until(lambda: sidecar.status().held)
        sidecar.restart()
    finish(scenario)


def test_thousands_of_leases_are_resumed(world, redis, sidecar):
    scenario = start(world, sidecar, "many_leases")
    scenario.wait_for_log("holding")
    sidecar.restart()
    wait_until(lambda: sidecar.status(page_size=1).held == 5000)
    finish(scenario)
    wait_until(lambda: redis.lock_keys() == [])


def test_the_stock_example_oversells_only_without_the_lock(world, redis):
    stock = [program("stock"), "--redis", f"127.0.0.1:{redis.port}"]
    pods = [world.sidecar(redis) for _ in range(2)]

    def sell(*options):
        assert world.run(*stock, "--fill", "300").returncode == 0
        sellers = [world.spawn(*stock, *options, env=pod.client_env) for pod in pods]
        assert [seller.wait(60) for seller in sellers] == [0, 0]
        return sum(int(seller.log.removeprefix("sold ")) for seller in sellers)

    assert sell() == 300
    assert sell("--no-lock") > 300


def test_the_event_loop_example(world, sidecar):
    done = world.run(program("event_loop"), "a", "b", "a", env=sidecar.client_env)
    assert done.returncode == 0, done.stderr
    assert sorted(line[0] for line in done.stdout.splitlines()) == ["a", "a", "b"]
