"""Injection and the chart on a real API server, and that they give the pod that Kustomize gives."""

import json
import random
import sys

import pytest
import yaml

from deploy.charts import Shop, pasted
from deploy.control_plane import (
    BETA_FLAGS,
    Kubectl,
    injection_flags,
    injection_folder,
    make_restricted_namespace,
)
from deploy.manifests import (
    K8S,
    WORKLOADS,
    named,
    overlay,
    pod_specs,
    pod_template,
    render,
    workload,
)
from support.paths import ROOT
from support.waiting import wait_until
from support.world import World

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("admission")]

INJECT = {"sidelock": "inject"}
OURS = ["sidelockd", "sidelock-install"]
MOUNT = {"name": "sidelock", "mountPath": "/run/sidelock", "readOnly": True}


def pod(spec=None, labels=INJECT, annotations=None):
    metadata = {"generateName": "shop-", "labels": labels, "annotations": annotations}
    spec = spec or pod_template(workload("Deployment"))["spec"]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def admit(kubectl, resource, namespace="restricted"):
    """The spec as it would be stored, with its variables in order of name. The account's token is
    left out, as its name is random.
    """
    arguments = ["create", f"--namespace={namespace}", "--dry-run=server", "-ojson", "-f-"]

    def comparable(fields):
        for field in fields.keys() & {"volumes", "volumeMounts"}:
            fields[field] = [
                each for each in fields[field] if not each["name"].startswith("kube-api-access")
            ]
        fields.get("env", []).sort(key=lambda variable: variable["name"])
        return fields

    return json.loads(kubectl(*arguments, resource=resource), object_hook=comparable)["spec"]


def complaint(kubectl, resource):
    """The refusal or the warning, if there is one."""
    try:
        admit(kubectl, resource)
    except AssertionError as error:
        return str(error)
    return ""


def policies_are_in_force(kubectl):
    misspelt = pod(annotations={"sidelock/tll": "1s"}), pod(labels={"sidelock": "yes"})
    injected = "sidelockd" in named(admit(kubectl, pod())["initContainers"])
    return injected and all(complaint(kubectl, each) for each in misspelt)


@pytest.fixture(scope="module")
def kubectl():
    """No namespace here has the Secret."""
    with World() as world:
        kubectl = Kubectl(world, *injection_flags())
        make_restricted_namespace(kubectl, "restricted")
        kubectl("create", "serviceaccount", "default")
        kubectl("apply", "--kustomize", injection_folder())
        wait_until(lambda: policies_are_in_force(kubectl), timeout=120, ignoring=AssertionError)
        yield kubectl


def test_the_policy_is_in_step_with_its_sources(world):
    fresh = world.folder / "policy.yaml"
    assert world.run(sys.executable, K8S / "inject/generate.py", fresh).returncode == 0
    is_in_step = fresh.read_text() == (K8S / "inject/policy.yaml").read_text()
    assert is_in_step, "run k8s/inject/generate.py"


def test_the_manual_names_the_flags_that_are_tested():
    assert all(flag in (ROOT / "docs/injection.md").read_text() for flag in BETA_FLAGS)


def test_the_manuals_patch_replaces_every_mention_of_the_image(tmp_path):
    (tmp_path / "sidelock").symlink_to(ROOT)
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/kustomization.yaml").write_text(pasted("injection.md")["kustomization.yaml"])
    policies = render(tmp_path / "ours")
    assert "localhost/sidelock" not in json.dumps(policies)
    (policy,) = (each for each in policies if each["kind"] == "MutatingAdmissionPolicy")
    image = json.loads(named(policy["spec"]["variables"])["image"]["expression"])
    assert image.startswith("registry.example.com/sidelock:")


def by_helm(world, deployment, values):
    """Writes the includes into the Deployment, each as a member of its list."""
    spec = pod_template(deployment)["spec"]
    for container in spec["initContainers"] + spec["containers"]:
        container.setdefault("volumeMounts", []).append("@volumeMounts")
    spec["initContainers"].insert(0, "@initContainers")
    spec["volumes"].append("@volumes")
    lines = []
    for line in yaml.safe_dump(deployment).splitlines():
        indent, _, name = line.partition("- '@")
        include = f'{{{{- include "sidelock.{name[:-1]}" $ | nindent {len(indent)} }}}}'
        lines.append(include if name else line)
    shop = Shop(world)
    (shop.folder / "values.yaml").unlink()
    (shop.folder / "templates/deployment.yaml").write_text("\n".join(lines))
    return pod_template(shop.render(**values)["Deployment"])["spec"]


def deployment(**more):
    made = workload("Deployment")
    pod_template(made)["spec"] |= more
    return made


@pytest.mark.parametrize("host_network", [False, True])
def test_kustomize_helm_and_injection_give_the_same_pod(world, kubectl, tmp_path, host_network):
    (rendered,) = render(overlay(tmp_path, [deployment(hostNetwork=host_network)]))
    values = {"settings": {"metrics": ""}} if host_network else {}
    namespace = "default" if host_network else "restricted"
    kustomized, charted, injected = (
        admit(kubectl, each, namespace)
        for each in (
            pod(pod_template(rendered)["spec"], labels={}),
            pod(by_helm(world, deployment(hostNetwork=host_network), values), labels={}),
            pod(pod_template(deployment(hostNetwork=host_network))["spec"]),
        )
    )
    assert list(named(kustomized["initContainers"])) == [*OURS, "migrate"]
    assert charted == kustomized
    assert injected == kustomized


def random_spec(chance, containers):
    def container(name):
        mounts = [{"name": "data", "mountPath": f"/{each}"} for each in range(chance.randrange(3))]
        return {"name": name, "image": "app"} | ({"volumeMounts": mounts} if mounts else {})

    inits = [container(f"init-{each}") for each in range(chance.randrange(4))]
    for each in inits:
        each |= chance.choice([{}, {"restartPolicy": "Always"}])
    return {
        "initContainers": inits,
        "containers": [container(f"app-{each}") for each in range(containers)],
        "volumes": [{"name": "data", "emptyDir": {}}],
        "automountServiceAccountToken": chance.random() < 0.5,
        "hostNetwork": chance.random() < 0.3,
    }


def test_kustomize_and_injection_agree_on_pods_of_any_shape(kubectl, tmp_path):
    """The largest shows that the policy stays within the API server's budget for CEL."""
    chance = random.Random(1)
    workloads = [workload("Deployment", f"of-{containers}") for containers in (1, 2, 3, 5, 8, 100)]
    for each in workloads:
        containers = int(each["metadata"]["name"].removeprefix("of-"))
        pod_template(each)["spec"] = random_spec(chance, containers)
    kustomized = pod_specs(render(overlay(tmp_path, workloads)))
    for name, spec in pod_specs(workloads).items():
        expected = admit(kubectl, pod(kustomized[name], labels={}), "default")
        assert admit(kubectl, pod(spec), "default") == expected


def test_values_and_annotations_give_the_same_pod(world, kubectl):
    settings = {"metrics": ":9480", "prefix": '"} + é\\', "redis-password-file": "", "ttl": "15s"}
    resources = {"requests": {"cpu": "20m"}, "limits": {"cpu": "", "memory": "256Mi"}}
    values = {"settings": settings, "secretName": "ours", "resources": resources}
    others = {"secret": "ours", "cpu-request": "20m", "cpu-limit": "", "memory-limit": "256Mi"}
    annotations = {f"sidelock/{name}": value for name, value in (settings | others).items()}

    injected = admit(kubectl, pod(annotations=annotations))
    assert injected == admit(kubectl, pod(by_helm(world, deployment(), values), labels={}))
    sidecar = injected["initContainers"][0]
    env = named(sidecar["env"])
    assert len(env) == len(sidecar["env"])
    assert env["SIDELOCK_PREFIX"]["value"] == settings["prefix"]
    assert "value" not in env["SIDELOCK_REDIS_PASSWORD_FILE"]
    assert env["SIDELOCK_REDIS"]["valueFrom"]["secretKeyRef"]["name"] == "ours"
    assert named(injected["volumes"])["sidelock-secret"]["secret"]["secretName"] == "ours"
    assert sidecar["ports"][0]["containerPort"] == 9480
    assert sidecar["resources"]["limits"] == {"memory": "256Mi"}


def test_the_barest_pod_gets_all_of_it(kubectl):
    bare = {"containers": [{"name": "app", "image": "app"}], "automountServiceAccountToken": False}
    example = yaml.safe_load(pasted("injection.md")["in the pod, or in a workload's pod template"])
    spec = admit(kubectl, pod(bare, **example["metadata"]), "default")
    assert list(named(spec["initContainers"])) == OURS
    assert spec["containers"][0]["volumeMounts"] == [MOUNT]
    assert list(named(spec["volumes"])) == ["sidelock", "sidelock-secret"]
    assert named(spec["initContainers"][0]["env"])["SIDELOCK_TTL"]["value"] == "15s"


def test_a_container_keeps_a_mount_of_its_own(kubectl):
    resource, writable = pod(), {"name": "sidelock", "mountPath": "/run/sidelock"}
    resource["spec"]["containers"][0]["volumeMounts"] = [writable]
    web, worker = admit(kubectl, resource)["containers"]
    assert (web["volumeMounts"], worker["volumeMounts"]) == ([writable], [MOUNT])


@pytest.mark.parametrize("component", ["sidecar", "sidecar-before-1.29"])
def test_a_pod_that_has_the_sidecar_is_left_alone(kubectl, tmp_path, component):
    (rendered,) = render(overlay(tmp_path, [deployment()], component))
    spec = pod_template(rendered)["spec"]
    assert admit(kubectl, pod(spec)) == admit(kubectl, pod(spec, labels={}))


@pytest.mark.parametrize("labels", [{}, {"sidelock": "skip"}])
def test_a_pod_that_does_not_ask_is_left_alone(kubectl, labels):
    resource = pod(labels=labels, annotations={"sidelock/tll": "1s"})
    assert "sidelock" not in json.dumps(admit(kubectl, resource))


def test_a_static_pod_is_admitted_unchanged(kubectl):
    static = {"nodeName": "node", "containers": [{"name": "app", "image": "app"}]}
    mirror = pod(static, annotations={"kubernetes.io/config.mirror": "1"})
    arguments = ["create", "--dry-run=server", "--warnings-as-errors=false", "-ojson", "-f-"]
    assert "initContainers" not in json.loads(kubectl(*arguments, resource=mirror))["spec"]


def test_without_the_secret_a_pod_is_admitted_and_must_wait_for_it(kubectl):
    assert not kubectl("get", "secrets", "--namespace=restricted", "-oname")
    spec = admit(kubectl, pod())
    url = named(spec["initContainers"][0]["env"])["SIDELOCK_REDIS"]["valueFrom"]["secretKeyRef"]
    assert url == {"name": "sidelock", "key": "url"}


def test_restricted_still_refuses_a_careless_pod(kubectl):
    careless = pod()
    del careless["spec"]["containers"][0]["securityContext"]
    assert 'violates PodSecurity "restricted' in complaint(kubectl, careless)


def labelled(resource):
    resource["metadata"]["labels"] = INJECT
    return resource


@pytest.mark.parametrize(
    ("resource", "cause"),
    [
        (pod(annotations={"sidelock/tll": "15s"}), "no annotation sidelock/tll; it has "),
        (pod(annotations={"sidelock/metrics": "9480"}), 'as in ":9480"'),
        (pod(annotations={"sidelock/memory-limit": "64MB"}), "sidelock/memory-limit takes"),
        (pod(labels={"sidelock": "enabled"}), "the one that does is `sidelock: inject`"),
        (labelled(workload("Deployment")), "put it on the pod template"),
        (labelled(workload("CronJob")), "put it on the pod template"),
        (
            labelled({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}),
            "put it on the pod template",
        ),
    ],
)
def test_a_mistake_is_named(kubectl, resource, cause):
    assert cause in complaint(kubectl, resource)


def test_a_label_that_comes_too_late_is_warned_of(kubectl):
    name = kubectl("create", "-oname", "-f-", resource=pod(labels={})).strip()
    with pytest.raises(AssertionError, match="only when a pod is created"):
        kubectl("label", name, "sidelock=inject")


def test_the_controllers_pods_get_the_sidecar(world, kubectl):
    make_restricted_namespace(kubectl, "controlled")
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}}
    kubectl("create", "-f-", resource=node)
    workloads = [labelled(workload(kind)) for kind in WORKLOADS]
    for each in workloads:
        template = pod_template(each)
        template["metadata"]["labels"] |= INJECT
        template["spec"]["tolerations"] = [{"operator": "Exists"}]
    listed = {"apiVersion": "v1", "kind": "List", "items": workloads}
    kubectl("create", "--namespace=controlled", "-f-", resource=listed)
    kubectl("create", "job", "today", "--from=cronjob/cronjob", "--namespace=controlled")
    world.spawn(
        "kube-controller-manager",
        f"--kubeconfig={kubectl.config}",
        "--controllers=deployment,replicaset,statefulset,daemonset,job",
        "--leader-elect=false",
        "--secure-port=0",
    )

    def one_pod_of_each():
        pods = json.loads(kubectl("get", "pods", "--namespace=controlled", "-ojson"))["items"]
        return len({each["metadata"]["labels"]["app"] for each in pods}) == len(WORKLOADS) and pods

    for each in wait_until(one_pod_of_each, timeout=180):
        assert list(named(each["spec"]["initContainers"])) == [*OURS, "migrate"]
        assert all(MOUNT in container["volumeMounts"] for container in each["spec"]["containers"])


def define(kubectl, kind):
    """One of the Prometheus Operator's kinds, with any spec."""
    plural, group = kind.lower() + "s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    kubectl("create", "-f-", resource=definition)
    wait_until(lambda: kubectl("get", plural, "-ojson"), timeout=120, ignoring=AssertionError)


def test_helm_installs_and_upgrades_the_manuals_chart(world, kubectl):
    define(kubectl, "PodMonitor")
    define(kubectl, "PrometheusRule")
    kinds = "deployments,podmonitors,prometheusrules,configmaps,networkpolicies"
    shop = Shop(world, kubectl.config)

    def stored():
        items = json.loads(kubectl("get", kinds, "--namespace=shop", "-ojson"))["items"]
        return {each["kind"]: each for each in items}

    shop.helm("install", "web", ".", "-n", "shop", "--create-namespace", "-f", "monitored.yaml")
    objects = stored()
    assert len(objects) == len(kinds.split(","))
    assert list(named(pod_template(objects["Deployment"])["spec"]["initContainers"])) == OURS

    shop.helm("upgrade", "web", ".", "-n", "shop", "--set=sidelock.enabled=false")
    assert "sidelock" not in json.dumps([each["spec"] for each in stored().values()])
