"""The sidecar's pod spec, in what only a kubelet can show."""

import time

from deploy.kubelet.namespace import COMMAND, DEFAULT_TTL, PASSWORD, containers, example
from deploy.kubelet.node import eventually
from deploy.manifests import pod_template


def alone(workload):
    workload["spec"]["replicas"] = 1
    return workload


def test_a_frozen_sidecar_is_restarted_in_time(shop):
    shop.apply(shop.with_sidecar(example("singleton"), DEFAULT_TTL))
    leader, standby = shop.leader_and_standby()
    token, start = leader.token, leader.metric("start_time_seconds")

    leader.signal("sidelockd", "STOP")
    frozen = time.time()

    assert leader.wait_for_end("sidelockd", "lastState")["exitCode"] == 137
    eventually(lambda: leader.metric("start_time_seconds") > start, ignoring=AssertionError)
    print(f"restarted after {leader.metric('start_time_seconds') - frozen:.1f} s")
    eventually(lambda: standby.token or leader.metric("renewals_total") > 1)
    assert not standby.token
    assert leader.holds(token)


def test_in_a_back_off_the_pod_is_not_ready_and_its_lock_passes_on(shop):
    shop.apply(shop.with_sidecar(example("singleton"), DEFAULT_TTL))
    leader, standby = shop.leader_and_standby()
    token = leader.token

    for crashes in range(4):
        eventually(lambda at=crashes: leader.container("sidelockd")["restartCount"] >= at)
        eventually(lambda: "running" in leader.container("sidelockd")["state"])
        leader.signal("sidelockd", "KILL")

    eventually(lambda: not leader.is_ready)
    assert eventually(lambda: standby.token) > token
    # Only a failed scrape can tell of this loss, which is why SidelockDownWithLeases uses one.
    eventually(lambda: leader.metric("start_time_seconds"), None, AssertionError)
    assert leader.metric('losses_total{reason="unconfirmed"}') == 0


def test_a_guaranteed_pod_stays_so_under_a_quota_and_with_any_uid(shop):
    shop.pods("app=redis", 1)
    amounts = {"cpu": "1", "memory": "1Gi"}
    hard = {f"{kind}.{what}": amounts[what] for kind in ("requests", "limits") for what in amounts}
    shop.create("ResourceQuota", "quota", spec={"hard": hard})
    eventually(lambda: shop.get("quota/quota")["status"].get("used"))
    singleton = alone(example("singleton"))
    containers(singleton)["daemon"]["resources"] = {"limits": {"cpu": "500m", "memory": "64Mi"}}
    pod_template(singleton)["spec"]["securityContext"]["runAsUser"] = 1_000_680_000

    shop.apply(shop.with_sidecar(singleton))

    (pod,) = shop.ready_pods("app=singleton", 1)
    assert pod.status["qosClass"] == "Guaranteed"
    assert pod.exec("daemon", "stat", "-c%u", "/run/sidelock/sidelock.sock") == "1000680000\n"
    eventually(lambda: pod.token)


def test_two_pods_with_the_hosts_network_share_a_node(shop):
    levels = [f"pod-security.kubernetes.io/{mode}=privileged" for mode in ("enforce", "warn")]
    shop.kubectl("label", "namespace", shop.name, "--overwrite", *levels)
    singleton = example("singleton")
    spec = pod_template(singleton)["spec"]
    spec |= {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}
    # The image's uid must serve a pod that names none.
    del spec["securityContext"]

    shop.apply(shop.with_sidecar(singleton))

    leader, _ = shop.leader_and_standby()
    assert leader.exec("daemon", "stat", "-c%u", "/run/sidelock/sidelock.sock") == "65532\n"


def test_a_bad_url_is_explained_in_the_pods_status(namespace):
    namespace.set_secret(url="http://:hunter2@redis")
    namespace.apply(namespace.with_sidecar(alone(example("singleton"))))
    (pod,) = namespace.pods("app=singleton", 1)
    end = pod.wait_for_end("sidelockd", "lastState")
    assert end["exitCode"] == 64
    assert "bad --redis URL" in end["message"]
    assert "hunter2" not in end["message"]


def test_with_a_wrong_password_a_job_fails_once_and_says_why(shop):
    shop.ready_pods("app=redis", 1)
    shop.set_secret(password="wrong")
    cronjob = example("cronjob")
    cronjob["spec"]["suspend"] = True
    command = containers(cronjob)["report"]["command"]
    command[command.index("--wait") + 1] = "15s"
    shop.apply(shop.with_sidecar(cronjob))

    shop.kubectl("create", "job", "first", "--from=cronjob/report")

    shop.kubectl("wait", "job/first", "--for=condition=Failed", "--timeout=5m")
    (pod,) = shop.pods("job-name=first", 1)
    assert "refused the user name or password" in pod.wait_for_end("report")["message"]


def test_an_init_containers_loss_can_be_scraped_while_the_pod_is_pending(shop):
    singleton = alone(example("singleton"))
    migrate = containers(singleton)["daemon"] | {"name": "migrate"}
    migrate["command"] = [COMMAND, "run", "--max-hold", "2s", "migrations", "--"]
    pod_template(singleton)["spec"]["initContainers"] = [migrate]
    shop.apply(shop.with_sidecar(singleton))
    (pod,) = shop.pods("app=singleton", 1)

    pod.wait_for_end("migrate", "lastState")

    assert pod.status["phase"] == "Pending"
    assert pod.metric('losses_total{reason="max_hold"}') > 0


def test_a_rotated_secret_shows_in_the_metrics(shop):
    shop.apply(shop.with_sidecar(alone(example("singleton"))))
    (pod,) = shop.ready_pods("app=singleton", 1)
    token, before = eventually(lambda: pod.token), pod.metric("redis_password_time_seconds")

    shop.set_secret(password="rotated")
    eventually(lambda: pod.metric("redis_password_refused"))

    (redis,) = shop.pods("app=redis", 1)
    commands = f"AUTH {PASSWORD}\\r\\nCONFIG SET requirepass rotated\\r\\nQUIT\\r\\n"
    redis.exec("redis", "sh", "-c", f"(printf '{commands}'; sleep 2) | nc 127.0.0.1 6379")
    eventually(lambda: pod.metric("redis_password_time_seconds") > before)
    assert pod.holds(token)
