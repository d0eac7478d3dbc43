"""Every manifest, applied to a real kube-apiserver in a namespace that enforces "restricted"."""

import json
import re
import secrets
import shutil

import pytest
import yaml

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


def start_etcd(world):
    clients, peers = (f"http://127.0.0.1:{world.port()}" for _ in range(2))
    world.spawn(
        "etcd",
        f"--data-dir={world.folder}/etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    )
    return clients


def start_api_server(world, token):
    key, tokens, port = world.folder / "accounts.key", world.folder / "tokens.csv", world.port()
    assert world.run("openssl", "genrsa", "-out", key).returncode == 0
    tokens.write_text(f"{token},admin,admin,system:masters\n")
    world.spawn(
        "kube-apiserver",
        f"--etcd-servers={start_etcd(world)}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={world.folder}",
        f"--token-auth-file={tokens}",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=192.0.2.0/24",
        "--service-account-issuer=https://localhost",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
    )
    return port


class Kubectl:
    """It reads no other kubeconfig, so it can reach no other cluster. A warning is a failure."""

    def __init__(self, world):
        self._world = world
        token = secrets.token_hex()
        cluster = {
            "server": f"https://127.0.0.1:{start_api_server(world, token)}",
            "certificate-authority": f"{world.folder}/apiserver.crt",
        }
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config = world.folder / "kubeconfig"
        self.config.write_text(yaml.safe_dump(config))
        wait_until(lambda: self("get", "--raw=/readyz"), timeout=180, ignoring=AssertionError)

    def __call__(self, *arguments, resource=None):
        places = [f"--kubeconfig={self.config}", f"--cache-dir={self._world.folder}/cache"]
        command = ["kubectl", *places, "--warnings-as-errors", *arguments]
        result = self._world.run(*command, input=json.dumps(resource), timeout=60)
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def kubectl():
    with World() as world:
        yield Kubectl(world)


def make_restricted_namespace(kubectl, name):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    metadata = {"name": name, "labels": labels}
    kubectl(
        "create", "-f-", resource={"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    )
    kubectl("create", "serviceaccount", "default", f"--namespace={name}")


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
            if pod["metadata"]["name"] != "redis":
                where = "containers" if namespace == "older" else "initContainers"
                sidecars.append(named(pod["spec"][where])["sidelockd"])
                assert ("restartPolicy" in sidecars[-1]) == (where == "initContainers")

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


def test_prometheus_finds_and_scrapes_a_native_sidecar(world, redis, kubectl):
    port = world.port()
    world.sidecar(redis, metrics=f"127.0.0.1:{port}").session().acquire("stock")
    spec = pod_specs(render(K8S / "examples/stock"))["stock"]
    named(spec["initContainers"])["sidelockd"]["ports"][0]["containerPort"] = port
    make_restricted_namespace(kubectl, "shop")
    create_pods(kubectl, "shop", {"stock-a": {"spec": spec}})
    running = json.dumps({"status": {"phase": "Running", "podIP": "127.0.0.1"}})
    kubectl("patch", "pod/stock-a", "--namespace=shop", "--subresource=status", "-p", running)
    prometheus = start_prometheus(world, kubectl)

    def scraped():
        status, body = fetch(prometheus, path="/api/v1/query?query=sidelock_leases_held")
        return status == 200 and json.loads(body)["data"]["result"]

    (series,) = wait_until(scraped, timeout=90, ignoring=OSError)
    assert series["metric"].items() >= {"namespace": "shop", "instance": "stock-a"}.items()
    assert series["value"][1] == "1"
