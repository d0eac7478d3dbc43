"""What the Kustomize components do to a user's own workloads."""

import re

import pytest
import yaml

from deploy.manifests import (
    K8S,
    WORKLOADS,
    RenderError,
    named,
    overlay,
    pod_specs,
    pod_template,
    render,
    workload,
)
from support.paths import ROOT

MOUNT = {"name": "sidelock", "mountPath": "/run/sidelock", "readOnly": True}


def test_each_kind_gets_the_sidecar_first_and_keeps_its_own(tmp_path):
    parts = yaml.safe_load((K8S / "sidecar/pod.yaml").read_text())["template"]["spec"]
    rendered = render(overlay(tmp_path, [workload(kind) for kind in WORKLOADS]))
    assert len(rendered) == len(pod_specs(rendered)) == len(WORKLOADS)
    for spec in pod_specs(rendered).values():
        *ours, migrate = spec["initContainers"]
        web, worker = spec["containers"]
        assert ours == parts["initContainers"]
        assert migrate["volumeMounts"] == worker["volumeMounts"] == [MOUNT]
        assert web["volumeMounts"] == [{"name": "data", "mountPath": "/data"}, MOUNT]
        assert list(named(spec["volumes"])) == ["data", "sidelock", "sidelock-secret"]


@pytest.mark.parametrize("component", ["sidecar", "sidecar-before-1.29"])
@pytest.mark.parametrize("labelled", [lambda each: each, pod_template], ids=["workload", "pod"])
def test_a_workload_can_be_skipped(tmp_path, labelled, component):
    skipped = [workload(kind) for kind in WORKLOADS]
    for each in skipped:
        labelled(each)["metadata"].setdefault("labels", {})["sidelock"] = "skip"
    rendered = render(overlay(tmp_path, skipped, component))
    assert len(rendered) == len(skipped)
    assert all(each in rendered for each in skipped)


def test_a_job_needs_no_labels_and_keeps_its_annotations(tmp_path):
    jobs = [workload("Job"), workload("CronJob")]
    for job in jobs:
        del pod_template(job)["metadata"]
        job["metadata"]["annotations"] = {"team": "shop"}
    for job in render(overlay(tmp_path, jobs)):
        assert job["metadata"]["annotations"].keys() == {"team", "sidelock"}
        assert "sidelockd" in named(pod_template(job)["spec"]["initContainers"])


@pytest.mark.parametrize("host_network", [True, False])
def test_only_a_pod_with_its_own_network_gets_a_port(tmp_path, host_network):
    workloads = [workload(kind) for kind in WORKLOADS]
    for each in workloads:
        pod_template(each)["spec"]["hostNetwork"] = host_network
    for spec in pod_specs(render(overlay(tmp_path, workloads))).values():
        sidecar = spec["initContainers"][0]
        assert ("ports" in sidecar) != host_network
        assert bool(named(sidecar["env"])["SIDELOCK_METRICS"]["value"]) != host_network
        for probe in (sidecar["startupProbe"], sidecar["livenessProbe"]):
            assert probe.keys() & {"exec", "httpGet"} == {"exec" if host_network else "httpGet"}


def test_two_bases_may_both_use_it(tmp_path):
    for name in ("one", "two"):
        overlay(tmp_path / name, [workload("Deployment", name)])
    (tmp_path / "kustomization.yaml").write_text("resources: [one, two]")
    assert [resource["metadata"]["name"] for resource in render(tmp_path)] == ["one", "two"]


def test_the_manuals_patches_work_as_pasted(tmp_path):
    manual = (ROOT / "docs/deploying.md").read_text()
    pasted = re.findall(r"```yaml\n(# kustomization.yaml\n.*?)```", manual, re.DOTALL)
    (tmp_path / "sidelock").symlink_to(ROOT)
    folder = overlay(tmp_path / "shop", [workload("Deployment", "shop")])
    (folder / "kustomization.yaml").write_text("resources: [resources.yaml]\n" + "".join(pasted))

    sidecar, install, _ = pod_specs(render(folder))["shop"]["initContainers"]
    assert sidecar["image"] == install["image"] == "registry.example.com/sidelock:0.2.0"
    assert {"SIDELOCK_TTL", "SIDELOCK_REDIS"} <= named(sidecar["env"]).keys()
    assert sidecar["resources"]["limits"]["memory"] == "256Mi"


def test_before_1_29_it_is_an_ordinary_last_container(tmp_path):
    rendered = render(overlay(tmp_path, [workload("StatefulSet")], "sidecar-before-1.29"))
    spec = pod_specs(rendered)["statefulset"]
    assert list(named(spec["initContainers"])) == ["sidelock-install", "migrate"]
    assert list(named(spec["containers"])) == ["web", "worker", "sidelockd"]
    assert "restartPolicy" not in spec["containers"][-1]


@pytest.mark.parametrize("kind", ["Job", "CronJob"])
def test_before_1_29_a_job_is_refused_as_it_would_never_complete(tmp_path, kind):
    with pytest.raises(RenderError, match=r"needs Kubernetes 1\.29"):
        render(overlay(tmp_path, [workload(kind)], "sidecar-before-1.29"))
