"""The examples through what happens to pods."""

import contextlib
import re

from deploy.kubelet.namespace import COMMAND, containers, example
from deploy.kubelet.node import eventually
from deploy.manifests import K8S


def test_three_pods_sell_exactly_the_stock_and_stop_when_asked(shop):
    shop.apply_example("stock")
    sellers = shop.ready_pods("app=stock", 3)

    def fill(count):
        sellers[0].exec("stock", "stock", "--redis", "redis:6379", "--fill", str(count))
        return True

    def sold():
        logs = "".join(seller.log("stock") for seller in sellers)
        return sum(map(int, re.findall(r"sold (\d+)", logs)))

    eventually(lambda: fill(300), ignoring=AssertionError)
    eventually(lambda: sold() >= 300)
    assert sold() == 300

    fill(10**9)
    eventually(lambda: sellers[0].metric("waiters") > 0)
    sellers[0].delete()
    assert sellers[0].wait_for_end("stock")["exitCode"] == 0

    shop.kubectl("delete", "--wait=false", "--kustomize", K8S / "examples/stock")
    assert [each["metadata"]["name"] for each in shop.get("deployments")["items"]] == ["redis"]


def test_a_cronjob_that_fires_twice_runs_once(shop):
    shop.apply_example("cronjob")
    shop.kubectl("patch", "cronjob/report", "-p", '{"spec": {"suspend": true}}')
    first, second = shop.run_job("first"), shop.run_job("second")
    assert "sending the report" in first.log("report")
    assert "sending the report\n" not in second.log("report")
    assert f"on {first.name} succeeded" in second.log("report")


def test_pods_are_ready_without_redis_and_a_rolling_update_passes_the_lead_on(namespace):
    namespace.apply_example("singleton")
    assert not any(pod.token for pod in namespace.ready_pods("app=singleton", 2))
    namespace.apply_example("redis")
    old, _ = namespace.leader_and_standby()
    token = old.token

    namespace.kubectl("rollout", "restart", "deployment/singleton")
    namespace.kubectl("rollout", "status", "deployment/singleton", "--timeout=5m")

    new, standby = namespace.leader_and_standby()
    assert new.name != old.name
    assert new.token > token
    assert not standby.token


def test_an_application_that_is_killed_for_memory_frees_its_lock(shop):
    singleton = example("singleton")
    containers(singleton)["daemon"]["resources"] = {"limits": {"memory": "32Mi"}}
    shop.apply(shop.with_sidecar(singleton))
    leader, standby = shop.leader_and_standby()
    token = leader.token

    with contextlib.suppress(AssertionError):
        leader.exec("daemon", "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1")

    assert leader.wait_for_end("daemon", "lastState")["exitCode"] == 137
    assert eventually(lambda: standby.token) > token
    assert leader.container("sidelockd")["restartCount"] == 0


def test_the_leader_keeps_its_lock_through_a_restart_of_redis(shop):
    env = {"SIDELOCK_TTL": "60s", "SIDELOCK_SETTLE": "60s"}
    shop.apply(shop.with_sidecar(example("singleton"), env))
    leader, standby = shop.leader_and_standby()
    (redis,) = shop.pods("app=redis", 1)

    redis.signal("redis", "KILL")

    redis.wait_for_end("redis", "lastState")
    eventually(lambda: standby.metric("redis_epochs_total") > 0)
    eventually(lambda: standby.metric('redis_state{state="ready"}'))
    assert str(leader.token) in standby.exec("daemon", COMMAND, "inspect", "singleton")
    assert leader.container("daemon")["restartCount"] == 0
    assert not standby.token


def test_before_1_29_the_sidecar_outlasts_the_application(shop):
    singleton = example("singleton")
    script = "trap 'sleep 5; exit 7' TERM; " + containers(singleton)["daemon"]["args"][-1]
    containers(singleton)["daemon"]["args"][-1] = script.replace("60;", "60 & wait;")
    shop.apply(shop.with_sidecar(singleton, component="sidecar-before-1.29"))
    leader, standby = shop.leader_and_standby()
    token = leader.token

    leader.delete()

    assert leader.wait_for_end("daemon")["exitCode"] == 7
    assert leader.wait_for_end("sidelockd")["exitCode"] == 0
    assert eventually(lambda: standby.token) > token
