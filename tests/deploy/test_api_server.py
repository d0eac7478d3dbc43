"""Every manifest, applied to a real kube-apiserver in a namespace that enforces "restricted"."""

import json
import re
import shutil

import pytest
import yaml

from deploy.control_plane import Kubectl, make_restricted_namespace
from deploy.manifests import (
    EXAMPLES,
    K8S,
    WORKLOADS,
    named,
    overlay,
    pod_specs,
    pod_template,
    render,
    workload,
)
from integration.process.scraping import fetch
from support.paths import ROOT
from support.waiting import wait_until
from support.world import World

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("api server")]


@pytest.fixture(scope="module")
def kubectl():
    with World() as world:
        yield Kubectl(world)


def create_pods(kubectl, namespace, templates):
    """As the controllers would. Returns the pods as they were stored."""
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": template["spec"]}
        for name, template in templates.items()
    ]
    listed = {"apiVersion": "v1", "kind": "List", "items": pods}
    kubectl("create", f"--namespace={namespace}", "-f-", resource=listed)
    return json.loads(kubectl("get", "pods", f"--namespace={namespace}", "-ojson"))["items"]


def apply(kubectl, namespace, folder):
    """Returns the pod templates as they were stored."""
    make_restricted_namespace(kubectl, namespace)
    kubectl("apply", f"--namespace={namespace}", "--validate=strict", "--kustomize", folder)
    stored = kubectl("get", ",".join(WORKLOADS), f"--namespace={namespace}", "-ojson")
    return {each["metadata"]["name"]: pod_template(each) for each in json.loads(stored)["items"]}


def test_workloads_and_their_pods_are_admitted(kubectl, tmp_path):
    folders = {name: K8S / "examples" / name for name in EXAMPLES}
    folders["native"] = overlay(tmp_path / "native", map(workload, WORKLOADS))
    folders["older"] = overlay(
        tmp_path / "older", map(workload, WORKLOADS[:3]), "sidecar-before-1.29"
    )
    sidecars = []
    for namespace, folder in folders.items():
        templates = apply(kubectl, namespace, folder)
        for pod in create_pods(kubectl, namespace, templates):
            where = "containers" if namespace == "older" else "initContainers"
            sidecars.append(named(pod["spec"][where])["sidelockd"])
            assert ("restartPolicy" in sidecars[-1]) == (where == "initContainers")
    create_pods(kubectl, "redis", apply(kubectl, "redis", K8S / "examples/redis"))

    assert len(sidecars) == len(EXAMPLES) + len(WORKLOADS) + 3
    for sidecar in sidecars:
        assert sidecar["securityContext"]["readOnlyRootFilesystem"]
        assert sidecar["imagePullPolicy"] == "IfNotPresent"
        assert "readinessProbe" not in sidecar

    # The namespace really does refuse a careless pod.
    careless = templates["deployment"]
    del careless["spec"]["containers"][-1]["securityContext"]["capabilities"]
    with pytest.raises(AssertionError, match='violates PodSecurity "restricted'):
        create_pods(kubectl, "older", {"careless": careless})


def start_prometheus(world, kubectl):
    """With the manual's configuration, but in haste, and from outside the cluster."""
    manual = (ROOT / "docs/operating.md").read_text()
    config = yaml.safe_load(re.search(r"# prometheus.yml\n(.*?)```", manual, re.DOTALL)[1])
    (job,) = config["scrape_configs"]
    job["scrape_interval"] = "1s"
    job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(kubectl.config)
    (world.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(K8S / "monitoring/alerts.yaml", world.folder)
    port = world.port()
    world.spawn("prometheus", f"--web.listen-address=127.0.0.1:{port}", cwd=world.folder)
    return port


def test_prometheus_scrapes_a_sidecar_while_init_containers_still_run(world, redis, kubectl):
    port = world.port()
    world.sidecar(redis, metrics=f"127.0.0.1:{port}").session().acquire("stock")
    spec = pod_specs(render(K8S / "examples/stock"))["stock"]
    named(spec["initContainers"])["sidelockd"]["ports"][0]["containerPort"] = port
    make_restricted_namespace(kubectl, "shop")
    create_pods(kubectl, "shop", {"stock-a": {"spec": spec}})
    pending = json.dumps({"status": {"phase": "Pending", "podIP": "127.0.0.1"}})
    kubectl("patch", "pod/stock-a", "--namespace=shop", "--subresource=status", "-p", pending)
    prometheus = start_prometheus(world, kubectl)

    def scraped():
        status, body = fetch(prometheus, path="/api/v1/query?query=sidelock_leases_held")
        return status == 200 and json.loads(body)["data"]["result"]

    (series,) = wait_until(scraped, timeout=90, ignoring=OSError)
    assert series["metric"].items() >= {"namespace": "shop", "instance": "stock-a"}.items()
    assert series["value"][1] == "1"
