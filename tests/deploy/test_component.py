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


def test_a_workload_can_be_skipped(tmp_path):
    skipped = workload("Deployment")
    skipped["metadata"]["labels"] = {"sidelock": "skip"}
    assert render(overlay(tmp_path, [skipped])) == [skipped]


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
    assert sidecar["image"] == install["image"] == "registry.example.com/sidelock:local"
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
