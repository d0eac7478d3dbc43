"""A user's own chart, pasted from the manual, and Helm to run on it."""

import json
import re

import yaml

from support.paths import ROOT


class HelmError(Exception):
    pass


def pasted(page):
    """A page's YAML examples, by the comment that each begins with."""
    manual = (ROOT / "docs" / page).read_text()
    return dict(re.findall(r"```yaml\n# (.*?)\n(.*?)```", manual, re.DOTALL))


class Shop:
    """The chart "shop", beside a clone. Helm reaches no cluster but that of `kubeconfig`."""

    def __init__(self, world, kubeconfig="/dev/null", **dependency):
        self._world = world
        self._env = {f"HELM_{each}_HOME": world.folder for each in ("CACHE", "CONFIG", "DATA")}
        self._env["KUBECONFIG"] = kubeconfig
        self.folder = world.folder / "shop"
        (self.folder / "templates").mkdir(parents=True)
        (world.folder / "sidelock").symlink_to(ROOT)
        files = pasted("helm.md")
        chart = {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}
        chart |= yaml.safe_load(files["Chart.yaml"])
        chart["dependencies"][0] |= dependency
        for name, text in (files | {"Chart.yaml": yaml.safe_dump(chart)}).items():
            (self.folder / name).write_text(text)
        self.helm("dependency", "update")

    def helm(self, *arguments, values=None):
        more = ["--values=-"] if values else []
        options = {
            "cwd": self.folder,
            "env": self._env,
            "input": json.dumps(values),
            "timeout": 120,
        }
        result = self._world.run("helm", *arguments, *more, **options)
        if result.returncode != 0:
            raise HelmError(result.stdout + result.stderr)
        return result.stdout

    def render(self, *arguments, release="web", **values):
        """The objects by their kinds. Keywords are the library's values."""
        text = self.helm("template", release, ".", *arguments, values={"sidelock": values})
        return {each["kind"]: each for each in yaml.safe_load_all(text) if each}
