"""The part that CI runs. No step depends on how fast the node is."""

from deploy.kubelet.namespace import containers, example
from deploy.kubelet.node import PATIENCE, eventually
from deploy.manifests import pod_template

# A release that a stalled Redis never got then still ends within the test's patience.
SETTINGS = {"SIDELOCK_TTL": "4m", "SIDELOCK_SETTLE": "0"}


def patient(shop, workload):
    """On a loaded machine, the whole guest can stall for longer than the manifests allow."""
    rendered = shop.with_sidecar(workload, SETTINGS)
    pod_template(rendered)["spec"]["terminationGracePeriodSeconds"] = PATIENCE
    for probe in ("startupProbe", "livenessProbe"):
        containers(rendered)["sidelockd"][probe]["failureThreshold"] = PATIENCE
    return rendered


def test_a_killed_sidecar_a_deleted_leader_and_a_job(shop):
    cronjob = example("cronjob")
    cronjob["spec"]["suspend"] = True
    shop.apply(patient(shop, example("singleton")), patient(shop, cronjob))
    job = shop.run_job("first")
    eventually(lambda: "sending the report" in job.log("report"))

    leader, standby = shop.leader_and_standby()
    token = eventually(lambda: leader.token)
    leader.signal("sidelockd", "KILL")
    assert leader.wait_for_end("sidelockd", "lastState")["exitCode"] == 137
    eventually(lambda: leader.holds(token), "the lease to be resumed", AssertionError)
    assert leader.container("daemon")["restartCount"] == 0
    assert not standby.token

    leader.delete()
    assert eventually(lambda: standby.token) > token
    assert leader.wait_for_end("sidelockd")["exitCode"] == 0
