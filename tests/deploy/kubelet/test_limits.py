"""The sidecar under its real cgroup. Run it with -s to see the figures."""

import contextlib

from deploy.kubelet.namespace import DEFAULT_TTL, containers, example
from deploy.kubelet.node import eventually
from deploy.manifests import pod_template
from deploy.throttling import flood
from integration.limits.floods import MIB, hold_all, padded
from support.client import Session


def start_pod(shop, singleton):
    singleton["spec"]["replicas"] = 1
    shop.apply(singleton)
    (pod,) = shop.ready_pods("app=singleton", 1)
    eventually(lambda: pod.token)
    return pod


def open_session(world, node, pod):
    """From outside the guest, so that the client is not emulated too."""
    volume = f"/var/lib/kubelet/pods/{pod.uid}/volumes/kubernetes.io~empty-dir/sidelock"
    # That path is too long for a socket's.
    node.shell(f"ln -s {volume}/sidelock.sock /run/{pod.uid}")
    path = world.folder / "sidelock.sock"
    world.spawn(*node.ssh, "-N", "-L", f"{path}:/run/{pod.uid}")
    eventually(path.exists, "the forwarded socket")
    return world.enter_context(contextlib.closing(Session(path)))


def counters(pod, file):
    lines = pod.read_cgroup("sidelockd", file).splitlines()
    return {name: int(value) for name, value in map(str.split, lines)}


def test_a_full_sidecar_has_room_for_kubectl_exec(world, node, shop):
    # Entering a container takes far more of its memory with runc than with crun.
    runc = {"kind": "RuntimeClass", "metadata": {"name": "runc"}, "handler": "runc"}
    shop.apply({"apiVersion": "node.k8s.io/v1", **runc})
    singleton = shop.with_sidecar(example("singleton"))
    pod_template(singleton)["spec"]["runtimeClassName"] = "runc"
    # With a tenth of an emulated processor, filling it would take many minutes.
    del containers(singleton)["sidelockd"]["resources"]["limits"]["cpu"]
    pod = start_pod(shop, singleton)
    session = open_session(world, node, pod)

    held = hold_all(session, lambda at: [padded(at, 1024)], 100_000)

    assert 15_000 < len(held) < 100_000
    before = int(pod.read_cgroup("sidelockd", "memory.current"))
    assert pod.exec("sidelockd", "sidelock", "status").count("\n") > len(held)
    peak = int(pod.read_cgroup("sidelockd", "memory.peak"))
    print(f"{len(held)} leases take {before / MIB:.1f} MiB, with a peak of {peak / MIB:.1f} MiB")
    assert counters(pod, "memory.events")["oom"] == 0
    assert pod.container("sidelockd")["restartCount"] == 0


def test_renewals_go_on_while_calls_use_up_the_cpu_limit(world, node, shop):
    pod = start_pod(shop, shop.with_sidecar(example("singleton"), DEFAULT_TTL))
    session = open_session(world, node, pod)
    held = hold_all(session, lambda at: [f"order:{at}"], 1000, step=100)
    before = counters(pod, "cpu.stat")

    rate, _ = flood(session, 2 * session.ttl)

    after = counters(pod, "cpu.stat")
    throttled, periods = (after[name] - before[name] for name in ("nr_throttled", "nr_periods"))
    print(f"throttled in {throttled} of {periods} periods, at {rate:.0f} locks a second")
    assert throttled > periods / 4, "the limit was hardly reached"
    assert session.losses == []
    assert pod.metric("leases_held") == len(held) + 1
    assert pod.container("sidelockd")["restartCount"] == 0
