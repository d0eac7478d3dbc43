#!/usr/bin/python3
"""Writes policy.yaml, or the file named, from policy.yaml.in and the parts in ../sidecar.

A policy cannot read files, so the pod's parts go into it as CEL. The settings that annotations may
change are those of the chart's schema.
"""

import json
import string
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

HERE = Path(__file__).parent
HEADER = "# Made by generate.py from policy.yaml.in and the parts in ../sidecar. Edit those.\n"
WIDTH = 84
RESOURCES = {
    "cpu-request": ("requests", "cpu"),
    "cpu-limit": ("limits", "cpu"),
    "memory-request": ("requests", "memory"),
    "memory-limit": ("limits", "memory"),
}

# CEL has no index in its loops, and a container's name is unique.
MOUNT = string.Template("""\
object.spec.?$list.orValue([])
  .filter(each, !each.?volumeMounts.orValue([]).exists(mount,
    mount.name == variables.mount.name && mount.mountPath == variables.mount.mountPath))
  .map(each, JSONPatch{
    op: "add",
    path: "/spec/$list/" +
      string(object.spec.$list.map(other, other.name).indexOf(each.name)) +
      (has(each.volumeMounts) ? "/volumeMounts/-" : "/volumeMounts"),
    value: has(each.volumeMounts) ? dyn(variables.mount) : dyn([variables.mount])
  })""")


@dataclass
class Expression:
    text: str


def bracket(opening: str, items: list[str], closing: str) -> str:
    line = opening + ", ".join(items) + closing
    if len(line) <= WIDTH and "\n" not in line:
        return line
    return "\n".join([opening, textwrap.indent(",\n".join(items), "  "), closing])


def to_cel(value: object) -> str:
    if isinstance(value, Expression):
        return value.text
    if isinstance(value, dict):
        pairs = zip(value, to_one_type(list(value.values())), strict=True)
        return bracket("{", [f"{to_cel(key)}: {item}" for key, item in pairs], "}")
    if isinstance(value, list):
        return bracket("[", to_one_type(value), "]")
    return json.dumps(value)


def to_one_type(values: list[object]) -> list[str]:
    """Kubernetes refuses a list or a map whose members differ in type."""
    if all(isinstance(value, str) for value in values):
        return [to_cel(value) for value in values]
    return [f"dyn({to_cel(value)})" for value in values]


def annotated_quantities(kind: str, defaults: dict[str, str]) -> Expression:
    """An annotation replaces a default, and removes it if it is no quantity."""
    entries = [
        f'?"{resource}": [variables.given[?"sidelock/{annotation}"]'
        f".orValue({to_cel(str(defaults.get(resource, '')))})].filter(text, isQuantity(text))[?0]"
        for annotation, (of_kind, resource) in RESOURCES.items()
        if of_kind == kind
    ]
    return Expression(bracket("{", entries, "}"))


def read_pod(name: str) -> Any:
    return yaml.safe_load((HERE / "../sidecar" / name).read_text())["template"]["spec"]


def expressions() -> dict[str, str]:
    """What goes in the place of each $name in the template."""
    schema = json.loads((HERE / "../helm/values.schema.json").read_text())
    settings = schema["properties"]["settings"]["properties"]
    pod = read_pod("pod.yaml")
    (portless,) = read_pod("host-network.yaml")["initContainers"]
    (sidecar,) = (each for each in pod["initContainers"] if each["name"] == "sidelockd")
    (image,) = {each["image"] for each in pod["initContainers"]}
    (secret,) = (each["secret"] for each in pod["volumes"] if "secret" in each)
    (mount,) = pod["containers"][0]["volumeMounts"]
    (port,) = sidecar["ports"]
    env = sidecar["env"]
    (metrics,) = (each for each in env if each["name"] == "SIDELOCK_METRICS")
    secret_name, metrics_address = secret["secretName"], metrics["value"]

    secret["secretName"] = Expression("variables.secret")
    for variable in env:
        if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
            reference["name"] = Expression("variables.secret")
    for container in pod["initContainers"]:
        container["image"] = Expression("variables.image")
    metrics["value"] = Expression("variables.metrics")
    port["containerPort"] = Expression("int(port.substring(1))")
    sidecar["env"] = Expression("variables.env")
    sidecar["ports"] = Expression("variables.ports")
    for field in portless.keys() - {"name", "env"}:
        either = f"dyn({to_cel(portless[field])}) : dyn({to_cel(sidecar[field])})"
        sidecar[field] = Expression(f"size(variables.ports) == 0 ? {either}")
    for kind, defaults in sidecar["resources"].items():
        sidecar["resources"][kind] = annotated_quantities(kind, defaults)

    parts = {
        "image": image,
        "secret": secret_name,
        "flags": sorted(settings),
        "annotations": sorted([*settings, *RESOURCES, "secret"]),
        "env": env,
        "metrics": metrics_address,
        "metrics_pattern": settings["metrics"]["pattern"],
        "port": port,
        "sidecars": pod["initContainers"],
        "volumes": pod["volumes"],
        "mount": mount,
        "mount_in_containers": Expression(MOUNT.substitute(list="containers")),
        "mount_in_init_containers": Expression(MOUNT.substitute(list="initContainers")),
    }
    return {name: to_cel(part) for name, part in parts.items()}


def fill(template: str, parts: dict[str, str]) -> str:
    """Each further line of a part is indented like the line in which it begins."""
    lines = []
    for line in template.splitlines():
        text = line.lstrip()
        filled = string.Template(text).substitute(parts)
        lines.append(textwrap.indent(filled, line.removesuffix(text)) + "\n")
    return "".join(lines)


def main() -> None:
    policy = fill((HERE / "policy.yaml.in").read_text(), expressions())
    Path(sys.argv[1] if sys.argv[1:] else HERE / "policy.yaml").write_text(HEADER + policy)


if __name__ == "__main__":
    main()
