"""The project's images, which are kept between runs for as long as their source stays the same."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from deploy.buildah import Image
from support.paths import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sidelock"
TARGETS = {"localhost/sidelock:local": "sidecar", "localhost/sidelock-stock:local": "stock"}
NOT_SOURCE = [":!tests", ":!docs", ":!*.md", ":!k8s/*/*"]


def cached_folder(path, fill):
    """Unless it is there, fill(folder) makes it. One that is half made is never found."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            folder = Path(scratch, "folder")
            folder.mkdir()
            fill(folder)
            if not path.exists():
                folder.rename(path)
    return path


def source_digest():
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *NOT_SOURCE]
    digest = hashlib.sha256()
    for name in sorted(subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")):
        if (ROOT / name).is_file():
            digest.update(name.encode() + (ROOT / name).read_bytes())
    return digest.hexdigest()[:16]


def project_images(get_buildah):
    """By their names in the manifests. get_buildah() is called only if they must be built."""

    def build(folder):
        for target in TARGETS.values():
            image = get_buildah().unpack(target)
            shutil.move(image.root, folder / target)
            (folder / f"{target}.json").write_text(json.dumps(image.config))

    folder = ROOT / "build/images" / source_digest()
    for outdated in set(folder.parent.glob("[0-9a-f]*")) - {folder}:
        shutil.rmtree(outdated, ignore_errors=True)
    cached_folder(folder, build)
    return {
        name: Image(folder / target, json.loads((folder / f"{target}.json").read_text()))
        for name, target in TARGETS.items()
    }
