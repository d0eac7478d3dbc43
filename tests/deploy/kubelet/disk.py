"""The guest's disk: Debian's packages, conda-forge's Kubernetes, the folder `guest`, and images."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import uuid
import zlib
from pathlib import Path

from deploy.buildah import SUITE, Image
from deploy.images import CACHE, cached_folder
from support.paths import ROOT

PACKAGES = (
    "base-files,busybox-static,containerd,containernetworking-plugins,crun,dropbear-bin,iptables,"
    "kmod,linux-image-cloud-amd64,mount,runc,tiny-initramfs"
)
LINKS = {
    "usr/bin/sh": "busybox",
    **{
        f"usr/sbin/{family}{job}": "xtables-nft-multi"
        for family in ("iptables", "ip6tables")
        for job in ("", "-save", "-restore")
    },
}


def run(*command):
    subprocess.run(command, check=True)


def link_applets(busybox, folder):
    folder.mkdir(exist_ok=True)
    for applet in subprocess.check_output([busybox, "--list"], text=True).split():
        if applet != "busybox":
            (folder / applet).symlink_to("/usr/bin/busybox")


def unpack_debian(root):
    """Installing the packages would take several times as long, and little of it is needed."""
    run("mmdebstrap", "--quiet", "--variant=extract", f"--include={PACKAGES}", SUITE, root)
    (modules,) = root.glob("usr/lib/modules/*")
    run("chroot", root, "/usr/sbin/depmod", modules.name)
    for path, target in LINKS.items():
        (root / path).unlink(missing_ok=True)
        (root / path).symlink_to(target)
    link_applets(root / "usr/bin/busybox", root / "applets")
    for folder in ("etc/dropbear", "root/.ssh", "usr/local/bin", "var/log"):
        (root / folder).mkdir(parents=True, exist_ok=True)


def debian():
    return cached_folder(CACHE / f"guest-{SUITE}-{zlib.crc32(PACKAGES.encode())}", unpack_debian)


def stand_ins(root):
    """For the images that would come from a registry: BusyBox, and this machine's Redis."""
    busybox = debian() / "usr/bin/busybox"
    run(ROOT / "k8s/make-root", root, busybox, shutil.which("redis-server"))
    link_applets(busybox, root / "usr/bin")
    tools = Image(root, {"Env": ["PATH=/usr/bin"], "Cmd": ["sleep", "infinity"], "User": "65535"})
    return dict.fromkeys(("alpine:3", "redis:8-alpine", "localhost/pause:local"), tools)


def write_archive(images, path):
    """In the form that `docker save` has."""
    files, manifest = {}, []

    def add(content):
        digest = hashlib.sha256(content).hexdigest()
        files[digest] = content
        return digest

    for name, image in images.items():
        layer = add(subprocess.check_output(["tar", "--create", "--directory", image.root, "."]))
        description = {
            "architecture": "amd64",
            "os": "linux",
            "config": image.config,
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer}"]},
        }
        config = add(json.dumps(description).encode())
        manifest.append({"Config": config, "Layers": [layer], "RepoTags": [name]})
    files["manifest.json"] = json.dumps(manifest).encode()
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def make_disk(folder, images, files):
    """`files` are further texts by their paths. Returns the paths of the kernel and the disk."""
    root, disk = folder / "root", folder / "disk"
    run("cp", "--archive", debian(), root)
    shutil.copytree(Path(__file__).with_name("guest"), root, dirs_exist_ok=True)
    for program in ("kubelet", "kube-proxy", "coredns"):
        shutil.copy(shutil.which(program), root / "usr/local/bin")
    for path, text in (files | {"etc/machine-id": uuid.uuid4().hex}).items():
        (root / path).write_text(text)
    write_archive(images | stand_ins(folder / "stand-in"), root / "images.tar")
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, disk, "8G")
    shutil.rmtree(root)
    (kernel,) = debian().glob("boot/vmlinuz-*")
    return kernel, disk
