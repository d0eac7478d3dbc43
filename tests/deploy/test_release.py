"""One version everywhere. scripts/release itself takes minutes, and checks what it builds."""

import re

import pytest

from support.paths import ROOT

VERSION = re.search(r"project\(sidelock VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
NUMBER = r"(\d+\.\d+\.\d+)"

# A Go module has its version in a git tag, and in no file.
MENTIONS = [
    ("k8s/helm/Chart.yaml", r"(?m)^version: (.*)"),
    ("k8s/helm/Chart.yaml", r"(?m)^appVersion: (.*)"),
    ("client/python/pyproject.toml", r'(?m)^version = "(.*)"'),
    ("client/java/pom.xml", r"<artifactId>sidelock</artifactId>\s*<version>(.*)</version>"),
    ("client/java/README.md", r"<artifactId>sidelock</artifactId>\s*<version>(.*)</version>"),
    ("client/node/package.json", r'"version": "(.*)"'),
    ("client/node/package-lock.json", r'"name": "sidelock",\s*"version": "(.*)"'),
    *((f"docs/{page}.md", NUMBER) for page in ("deploying", "helm", "injection", "releases")),
]


@pytest.mark.parametrize(("path", "pattern"), MENTIONS)
def test_it_has_the_projects_version(path, pattern):
    assert set(re.findall(pattern, (ROOT / path).read_text())) == {VERSION}


def test_the_changelog_begins_with_this_version():
    newest = re.search(r"(?m)^## (\S+)", (ROOT / "CHANGELOG.md").read_text())[1]
    assert newest in (VERSION, VERSION.removesuffix(".0"))


def test_a_release_overwrites_nothing(world, tmp_path):
    refused = world.run(ROOT / "scripts/release", tmp_path)
    assert refused.returncode == 1
    assert "exists already" in refused.stderr
