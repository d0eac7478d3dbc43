"""Each mode and report of the command, on each kind of Redis."""

import pytest

from integration.command.helpers import BUSY, LOST, USAGE, Pod
from support.topologies import TOPOLOGIES


@pytest.mark.parametrize("topology", ["sentinel", "cluster", "redlock"])
def test_modes_and_reports(world, topology):
    servers = TOPOLOGIES[topology](world)
    pod, other = Pod(world, world.sidecar(servers)), Pod(world, world.sidecar(servers))
    assert pod.json("status")["redis"]["topology"] == topology
    assert pod.call("doctor").returncode == 0

    def attempt(*words):
        return other.call("run", "-n", *words, "--", "true").returncode

    pod.hold("-s", "read")
    assert (attempt("-s", "read"), attempt("read")) == (0, BUSY)
    assert attempt("--permits", "2", "pool") == (USAGE if topology == "redlock" else 0)
    assert (attempt("--min-hold", "1m", "once"), attempt("once")) == (0, BUSY)

    holder = pod.hold("a", "b", "c")  # on three shards of a Cluster
    assert [lock["name"] for lock in other.json("list")["locks"]] == ["a", "b", "c", "once", "read"]
    assert other.json("inspect", "b")["holders"][0]["identity"] == pod.sidecar.identity
    watcher = other.start("watch", "c")
    watcher.wait_for_log(f"exclusive: {pod.sidecar.identity}")
    assert other.call("revoke", "a").returncode == 0
    assert holder.wait() == LOST
    watcher.wait_for_log("Z free")
