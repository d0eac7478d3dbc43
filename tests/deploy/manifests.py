"""The manifests of k8s/, as Kustomize renders them."""

import json
import os
import subprocess

import yaml

from support.paths import ROOT

K8S = ROOT / "k8s"
EXAMPLES = ["stock", "cronjob", "singleton"]
WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"]


class RenderError(Exception):
    pass


def render(folder):
    result = subprocess.run(
        ["kubectl", "kustomize", folder], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        raise RenderError(result.stderr)
    return list(yaml.safe_load_all(result.stdout))


def overlay(folder, resources, component="sidecar", **more):
    """Writes a user's own kustomization, and returns its folder."""
    folder.mkdir(exist_ok=True)
    (folder / "resources.yaml").write_text(yaml.safe_dump_all(resources))
    kustomization = {
        "resources": ["resources.yaml"],
        "components": [os.path.relpath(K8S / component, folder)],
    }
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization | more))
    return folder


def pod_template(workload):
    spec = workload["spec"]
    return (spec["jobTemplate"]["spec"] if workload["kind"] == "CronJob" else spec)["template"]


def pod_specs(resources):
    """By the names of their workloads."""
    workloads = (resource for resource in resources if resource["kind"] in WORKLOADS)
    return {each["metadata"]["name"]: pod_template(each)["spec"] for each in workloads}


def named(items):
    return {item["name"]: item for item in items}


def workload(kind, name=None):
    """A restricted workload with an init container, two containers and a volume of its own."""
    name = name or kind.lower()
    security = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container = {"image": "alpine:3", "securityContext": security}
    pod = {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "initContainers": [{"name": "migrate", **container}],
        "containers": [
            {"name": "web", **container, "volumeMounts": [{"name": "data", "mountPath": "/data"}]},
            {"name": "worker", **container},
        ],
        "volumes": [{"name": "data", "emptyDir": {}}],
    }
    spec = {"template": {"metadata": {"labels": {"app": name}}, "spec": pod}}
    if kind.endswith("Job"):
        pod["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": {"app": name}}
    if kind == "CronJob":
        spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}}
    version = "batch/v1" if kind.endswith("Job") else "apps/v1"
    resource = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
    return json.loads(json.dumps(resource))  # shared parts would become YAML anchors
