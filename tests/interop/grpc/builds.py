"""Builds the clients in other languages as their users would, once for all test workers."""

import fcntl
import hashlib
import shutil
import subprocess
import sys

from packages.java.builds import MAVEN, QUICK_JVM
from support.paths import BUILD, ROOT

HERE = ROOT / "tests/interop/grpc"
PROTO = ROOT / "proto/sidelock/v1/locks.proto"
SOURCES = ("*.go", "go.mod", "pom.xml", "*.java", "package.json")


def _build(folder, script, name=None):
    """Runs a shell script in `folder`, unless nothing has changed. Returns its $OUT."""
    out = BUILD / "interop" / (name or folder.name)
    out.parent.mkdir(exist_ok=True)
    files = [PROTO, *(file for pattern in SOURCES for file in sorted(folder.glob(pattern)))]
    digest = hashlib.sha256(b"".join([script.encode(), *(file.read_bytes() for file in files)]))
    stamp = out / digest.hexdigest()
    with out.with_suffix(".lock").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        if not stamp.exists():
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir()
            subprocess.run(["sh", "-ec", f"OUT=$1; {script}", "-", out], cwd=folder, check=True)
            stamp.touch()
    return out


def _go(folder):
    return [_build(folder, 'go build -o "$OUT/program"', f"go-{folder.name}") / "program"]


def ttrpc_client():
    return _go(HERE / "ttrpc")


def _node():
    script = 'cp package.json "$OUT"; cd "$OUT"; npm install --ignore-scripts --no-audit --no-fund'
    out = _build(HERE / "node", script)
    return ["env", f"NODE_PATH={out}/node_modules", "node"]


def node_client():
    return [*_node(), HERE / "node/hold.js", PROTO]


def go_endings():
    return _go(HERE / "endings")


def java_endings():
    script = f"""
        export MAVEN_OPTS='{" ".join(QUICK_JVM)}'
        {" ".join(MAVEN)} -Dout="$OUT" compile dependency:copy-dependencies
    """
    out = _build(HERE / "endings", script, "java-endings")
    return ["java", *QUICK_JVM, "-cp", f"{out}/classes:{out}/dependency/*", "Endings"]


def python_endings():
    return [sys.executable, HERE / "endings/endings.py"]


def node_endings():
    return [*_node(), HERE / "endings/endings.js"]
