"""Each recipe, from the text of docs/recipes.md. Small scripts play the application's programs."""

import contextlib
import re
import signal
import sqlite3

import pytest

from integration.command.helpers import LOST
from support.paths import ROOT
from support.waiting import now, stays_true, wait_until

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = {
    section.partition("\n")[0]: re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    for section in PAGE.split("\n## ")[1:]
}
# Notes its pod in `events`, and runs until it gets TERM.
DAEMON = """
    trap 'echo "stop $POD" >>events; exit 0' TERM
    echo "start $POD" >>events
    sleep 100 & wait"""


class Kitchen:
    def __init__(self, world):
        self.world = world
        (world.folder / "events").touch()

    def program(self, name, script):
        path = self.world.folder / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def start(self, pod, recipe, **variables):
        env = pod.env | {"POD": pod.sidecar.identity} | variables
        return self.world.spawn("sh", "-c", recipe, env=env, cwd=self.world.folder)

    @property
    def events(self):
        return (self.world.folder / "events").read_text().splitlines()

    def await_events(self, *events):
        wait_until(lambda: self.events == list(events), f"the events {events}")


@pytest.fixture
def kitchen(world):
    return Kitchen(world)


def test_the_page_has_no_recipe_without_a_test():
    assert [len(blocks) for blocks in RECIPES.values()] == [1, 1, 2, 1, 2, 1]


def test_cron_job(kitchen, pod, other):
    (recipe,) = RECIPES["A cron job that runs once"]
    kitchen.program("nightly-report", "echo report >>events; [ $(wc -l <events) -gt 1 ]")
    firings = [kitchen.start(each, recipe) for each in (pod, other, pod, other)]
    assert sorted(firing.wait() for firing in firings) == [0, 0, 0, 1]
    assert sum("is done: run:nightly-report[" in firing.log for firing in firings) == 2
    pod.sidecar.kill()
    assert kitchen.start(other, recipe).wait() == 0
    assert kitchen.events == ["report"] * 2


def test_cron_job_runs_again_after_a_revoke(kitchen, pod):
    (recipe,) = RECIPES["A cron job that runs once"]
    kitchen.program("nightly-report", "echo report >>events")
    kitchen.start(pod, recipe).wait()
    assert pod.call("revoke", "nightly-report").returncode == 0
    kitchen.start(pod, recipe).wait()
    assert kitchen.events == ["report"] * 2


def test_singleton_daemon(kitchen, pod, other):
    (recipe,) = RECIPES["A singleton daemon"]
    kitchen.program("scheduler", DAEMON)
    first = kitchen.start(pod, recipe)
    kitchen.await_events("start pod-1")
    second = kitchen.start(other, recipe)
    second.wait_for_log("waiting")
    first.signal(signal.SIGTERM)
    kitchen.await_events("start pod-1", "stop pod-1", "start pod-2")

    kitchen.start(pod, recipe).wait_for_log("waiting")
    killed_at = now()
    second.signal(signal.SIGKILL)
    kitchen.await_events("start pod-1", "stop pod-1", "start pod-2", "start pod-1")
    assert now() - killed_at > 1.9


def test_leader_election(kitchen, pod, other):
    candidate, follower = RECIPES["Leader election"]
    kitchen.program("lead", DAEMON)
    following = kitchen.start(other, follower)
    following.wait_for_log(r"\A\n")
    first = kitchen.start(pod, candidate, POD_IP="10.0.0.1")
    kitchen.await_events("start pod-1")
    following.wait_for_log(r"\n10.0.0.1:8080\n")
    second = kitchen.start(other, candidate, POD_IP="10.0.0.2")
    second.wait_for_log("waiting")

    pod.call("revoke", "leader")
    assert first.wait() == LOST
    kitchen.await_events("start pod-1", "stop pod-1", "start pod-2")
    following.wait_for_log(r"\n10.0.0.2:8080\n")
    second.signal(signal.SIGTERM)
    following.wait_for_log(r"\n10.0.0.2:8080\n\n")
    assert set(following.log.split()) == {"10.0.0.1:8080", "10.0.0.2:8080"}


def test_order_with_fencing(kitchen, pod, other, world):
    (recipe,) = RECIPES["A lock for each order, with fencing"]
    shop = sqlite3.connect(world.folder / "shop.db", isolation_level=None)
    world.enter_context(contextlib.closing(shop))
    shop.execute("CREATE TABLE orders (id INTEGER, state INTEGER, fence INTEGER)")
    shop.execute("INSERT INTO orders VALUES (1, 0, 0), (2, 0, 0)")
    kitchen.program(
        "process-order",
        'sqlite3 -cmd ".timeout 5000" shop.db "SELECT state + 1 FROM orders WHERE id = $1"',
    )
    workers = [kitchen.start(each, recipe, ORDER=n) for each in (pod, other) * 2 for n in (1, 2)]
    assert [worker.wait() for worker in workers] == [0] * 8
    assert shop.execute("SELECT state FROM orders").fetchall() == [(4,), (4,)]

    assert kitchen.start(pod, recipe, ORDER="one").wait() == 2
    shop.execute("UPDATE orders SET fence = ?", [2**53 - 1])  # as if a later holder had written
    assert kitchen.start(pod, recipe, ORDER=1).wait() == 1
    assert shop.execute("SELECT state FROM orders").fetchall() == [(4,), (4,)]


def test_migration(kitchen, pod, other):
    migration, backup = RECIPES["A migration at start-up"]
    kitchen.program("migrate", "grep -q migrated events || { sleep 0.1; echo migrated >>events; }")
    kitchen.program("server", "echo serving >>events")
    kitchen.program("backup", "echo backup >>events; until [ -e done ]; do sleep 0.02; done")
    for each in (pod, other):
        kitchen.start(each, backup)
    kitchen.await_events("backup", "backup")
    for starting in [kitchen.start(each, migration) for each in (pod, other)]:
        starting.wait_for_log("waiting")
    (kitchen.world.folder / "done").touch()
    kitchen.await_events("backup", "backup", "migrated", "serving", "serving")

    kitchen.program("migrate", "exit 3")
    assert kitchen.start(pod, migration).wait() == 3
    assert kitchen.events.count("serving") == 2


def test_bounded_concurrency(kitchen, pod, other):
    (recipe,) = RECIPES["At most three at once"]
    kitchen.program("export", "echo export >>events; until [ -e done ]; do sleep 0.02; done")
    exports = [kitchen.start(each, recipe) for each in (pod, other, pod, other, pod)]
    wait_until(lambda: sum("waiting" in export.log for export in exports) >= 2)
    kitchen.await_events(*["export"] * 3)
    stays_true(lambda: len(kitchen.events) == 3, 0.2)
    (kitchen.world.folder / "done").touch()
    assert [export.wait() for export in exports] == [0] * 5
    assert len(kitchen.events) == 5
