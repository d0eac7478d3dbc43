"""The part that CI runs. No step depends on how fast the node is."""

from deploy.kubelet.namespace import containers, example
from deploy.kubelet.node import eventually


def patient(workload):
    """On a loaded machine, the whole guest can stall for longer than the probes allow."""
    for probe in ("startupProbe", "livenessProbe"):
        containers(workload)["sidelockd"][probe]["failureThreshold"] = 1000
    return workload


def test_a_killed_sidecar_a_deleted_leader_and_a_job(shop):
    cronjob = example("cronjob")
    cronjob["spec"]["suspend"] = True
    shop.apply(*(patient(shop.with_sidecar(each)) for each in (example("singleton"), cronjob)))
    assert "sending the report" in shop.run_job("first").log("report")

    leader, standby = shop.leader_and_standby()
    token = leader.token
    leader.signal("sidelockd", "KILL")
    assert leader.wait_for_end("sidelockd", "lastState")["exitCode"] == 137
    eventually(lambda: leader.holds(token), "the lease to be resumed", AssertionError)
    assert leader.container("daemon")["restartCount"] == 0
    assert not standby.token

    leader.delete()
    assert eventually(lambda: standby.token) > token
    assert leader.wait_for_end("sidelockd")["exitCode"] == 0
