"""The examples at work, with the real images and the rendered manifests."""

import json
import re
import signal
from pathlib import Path

import pytest
import yaml

from deploy.manifests import K8S, named, overlay, pod_specs, render
from deploy.pods import Node, Pod
from support.waiting import stays_true, wait_until

# The first to run builds the images.
pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("images")]

SECRET = {"url": "redis://redis:6379", "password": "s3cret"}
COMMAND = "/run/sidelock/sidelock"
# The one change to the manifests: by default a new Redis settles for 30 s.
HASTE = [{"name": "SIDELOCK_SETTLE", "value": "0"}]


@pytest.fixture
def node(world, images):
    return Node(world, images, SECRET)


@pytest.fixture
def redis(node):
    """Its pod has an address, but is not started."""
    return Pod(node, "redis", pod_specs(render(K8S / "examples/redis"))["redis"])


def pod(node, name, folder):
    """A pod of the workload whose name begins `name`."""
    spec = pod_specs(render(folder))[name.partition("-")[0]]
    named(spec["initContainers"] + spec["containers"])["sidelockd"]["env"] += HASTE
    return Pod(node, name, spec)


def start_redis(redis):
    redis.start()
    wait_until(lambda: "Ready to accept" in redis["redis"].log)


def token(singleton):
    found = re.search(r"leading with token (\d+)", singleton["daemon"].log)
    return found and int(found[1])


def leader_and_standby(node, folder=K8S / "examples/singleton"):
    leader = pod(node, "singleton-a", folder).start()
    wait_until(lambda: token(leader))
    standby = pod(node, "singleton-b", folder).start()
    wait_until(
        lambda: "singleton-b" in leader["daemon"].exec(COMMAND, "inspect", "singleton").stdout,
        "the standby to queue",
    )
    return leader, standby


def test_the_image_is_small_and_has_no_shell(images):
    image = images["localhost/sidelock:local"]
    size = sum(path.lstat().st_size for path in image.root.rglob("*"))
    print(f"the image unpacks to {size / 1e6:.1f} MB")
    assert size < 25e6
    assert image.config["User"] == "65532:65532"
    assert sorted(path.name for path in image.root.glob("**/*bin/*")) == ["sidelock", "sidelockd"]
    certificates = (image.root / "etc/ssl/certs/ca-certificates.crt").read_text()
    assert certificates.count("BEGIN CERTIFICATE") > 100


def test_the_installed_command_needs_nothing_from_an_image(world, images):
    program = images["localhost/sidelock:local"].root / "usr/bin/sidelock"
    empty = world.folder / "empty"
    assert world.run(program, "install", empty).returncode == 0
    assert world.run("chroot", empty, "/sidelock", "--version").stdout.startswith("sidelock ")


def test_three_pods_sell_exactly_the_stock(node, redis):
    start_redis(redis)
    sellers = [pod(node, f"stock-{letter}", K8S / "examples/stock").start() for letter in "abc"]
    fill = sellers[0]["stock"].exec("stock", "--redis", "redis:6379", "--fill", "5000")
    assert fill.returncode == 0, fill.stderr

    def sold():
        logs = "".join(seller["stock"].log for seller in sellers)
        return sum(map(int, re.findall(r"sold (\d+)", logs)))

    wait_until(lambda: sold() >= 5000, timeout=60)
    for seller in sellers:
        seller["stock"].signal(signal.SIGTERM)
    for seller in sellers:
        seller["stock"].wait()
    assert sold() == 5000


def test_a_pod_starts_and_stays_alive_without_redis(node, redis):
    waiting = pod(node, "singleton-a", K8S / "examples/singleton").start()
    assert waiting["sidelockd"].probe("livenessProbe")
    assert waiting["daemon"].exec(COMMAND, "health", "--redis").returncode == 69
    assert not token(waiting)
    start_redis(redis)
    wait_until(lambda: token(waiting))

    fetch = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    port = named(named(waiting.spec["initContainers"])["sidelockd"]["ports"])["sidelock"]
    url = f"http://{node.hosts['singleton-a']}:{port['containerPort']}/metrics"
    assert "\nsidelock_leases_held 1\n" in node.network.run("/usr/bin/python3", "-c", fetch, url)
    assert all(json.loads(line) for line in waiting["sidelockd"].log.splitlines())
    status = Path(f"/proc/{waiting['sidelockd'].pid}/status").read_text()
    assert int(re.search(r"VmRSS:\s+(\d+) kB", status)[1]) < 10 * 1024


def test_containers_are_apart_as_in_a_cluster(node, redis):
    start_redis(redis)
    leader = pod(node, "singleton-a", K8S / "examples/singleton").start()
    for name, uid in (("sidelockd", 65532), ("daemon", 1000)):
        status = Path(f"/proc/{leader[name].pid}/status").read_text()
        assert re.search(rf"Uid:\t{uid}\t.*NSpid:\t\d+\t1\n.*CapEff:\t0+\n", status, re.DOTALL)
    for path in ("/file", "/run/sidelock/file"):
        assert "Read-only" in leader["daemon"].exec("sh", "-c", f": >{path}").stderr


def test_a_killed_sidecar_comes_back_to_the_same_holder(node, redis):
    start_redis(redis)
    leader, standby = leader_and_standby(node)
    leader["sidelockd"].signal(signal.SIGKILL)
    leader["sidelockd"].wait()
    leader["sidelockd"].start().wait_until_started()

    def status():
        return leader["daemon"].exec(COMMAND, "status").stdout

    wait_until(lambda: str(token(leader)) in status(), "the lease to be resumed")
    assert leader["daemon"].running
    assert not token(standby)


def test_the_standby_takes_over_from_a_pod_that_shuts_down(node, redis):
    start_redis(redis)
    leader, standby = leader_and_standby(node)
    leader["daemon"].signal(signal.SIGTERM)
    leader["daemon"].wait()
    leader["sidelockd"].signal(signal.SIGTERM)
    assert leader["sidelockd"].wait() == 0
    assert wait_until(lambda: token(standby)) > token(leader)


def test_before_1_29_containers_may_start_and_stop_in_any_order(node, redis, tmp_path):
    start_redis(redis)
    singleton = yaml.safe_load((K8S / "examples/singleton/singleton.yaml").read_text())
    leader, standby = leader_and_standby(
        node, overlay(tmp_path, [singleton], "sidecar-before-1.29")
    )
    leader["sidelockd"].signal(signal.SIGTERM)
    stays_true(lambda: leader["sidelockd"].running and not token(standby), 0.5)
    assert leader["sidelockd"].probe("livenessProbe")
    leader["daemon"].signal(signal.SIGTERM)
    assert leader["sidelockd"].wait() == 0
    assert wait_until(lambda: token(standby)) > token(leader)


def test_a_cronjob_that_fires_twice_runs_once(node, redis):
    def fire(name):
        return pod(node, name, K8S / "examples/cronjob").start()

    def outcome(job):
        status = job["report"].wait()
        job["sidelockd"].signal(signal.SIGTERM)
        assert job["sidelockd"].wait() == 0
        return status, "sending the report" in job["report"].log

    first = fire("report-first")
    first["report"].wait_for_log("waiting")
    start_redis(redis)
    assert outcome(first) == (0, True)
    second = fire("report-second")
    assert outcome(second) == (0, False)
    assert "on report-first succeeded" in second["report"].log
