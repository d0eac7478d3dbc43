"""Builds k8s/Dockerfile on a bare Debian tree, with no engine and no registry. Needs root."""

import dataclasses
import json
from pathlib import Path

from support.paths import ROOT

SUITE = "trixie"
BASE = "localhost/debian"
BUILD_SECONDS = 900


@dataclasses.dataclass
class Image:
    root: Path
    config: dict


class Buildah:
    """Its storage is a tmpfs in a mount namespace that ends with the world."""

    def __init__(self, world):
        self._world = world
        self._storage = world.folder / "storage"
        script = (
            'mount --mkdir -t tmpfs -o size=4g images "$0" && echo ready && exec sleep infinity'
        )
        holder = world.spawn("unshare", "--mount", "sh", "-c", script, self._storage)
        holder.wait_for_log("ready")
        self._enter = ["nsenter", f"--target={holder.pid}", "--mount"]
        self._context = self._clone_project()

        base = self("from", "scratch")
        self._run("mmdebstrap", "--variant=minbase", SUITE, self("mount", base))
        self("commit", "--rm", base, BASE)

    def _run(self, *command):
        env = {"TMPDIR": self._storage}
        result = self._world.run(*self._enter, *command, env=env, timeout=BUILD_SECONDS)
        assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
        return result.stdout.strip()

    def __call__(self, *arguments):
        storage = [f"--root={self._storage}/root", f"--runroot={self._storage}/run"]
        return self._run("buildah", *storage, "--storage-driver=overlay", *arguments)

    def _clone_project(self):
        """By URL, from a repository that has the work tree as it is now for its one commit."""
        origin, clone = self._storage / "origin.git", self._storage / "sidelock"
        git = ["git", "-C", ROOT, f"--git-dir={origin}", f"--work-tree={ROOT}"]
        self._run("git", "init", "--bare", origin)
        self._run(*git, "add", "--all")
        self._run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--message=test")
        self._run("git", "clone", f"file://{origin}", clone)
        return clone

    def build(self, target):
        """A new container of one of the Dockerfile's stages. Only the first call compiles."""
        self(
            *("build", "--isolation=chroot", "--layers", "--pull-never"),
            *(f"--build-arg=BASE={BASE}", "--build-arg=WERROR=ON"),
            *(f"--target={target}", f"--tag=localhost/{target}"),
            *(f"--file={self._context}/k8s/Dockerfile", self._context),
        )
        return self.container(f"localhost/{target}")

    def container(self, image):
        return self("from", "--pull-never", image)

    def unpack(self, target):
        root = self._world.folder / target
        self._run("cp", "-a", self("mount", self.build(target)), root)
        description = json.loads(self("inspect", "--type=image", f"localhost/{target}"))
        return Image(root, description["OCIv1"]["config"])

    def shell(self, container, script):
        """Runs bash in a container, on this machine's network. Returns what it printed."""
        bash = ["bash", "-euxo", "pipefail", "-c", script]
        return self("run", "--isolation=chroot", container, *bash)
