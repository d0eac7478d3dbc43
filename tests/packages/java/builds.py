"""Builds the Java package, and the programs that test it, once for all test workers."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from conformance.registry import PUPPETS, built_once
from support.paths import ROOT

HERE = Path(__file__).parent
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
# Mavens that run side by side must not resume each other's downloads.
MAVEN = ["mvn", "--batch-mode", "--quiet", "-Daether.connector.resumeDownloads=false"]
MAVEN_ENV = {"MAVEN_OPTS": " ".join(QUICK_JVM)}
COPY_LIBRARIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
PACKAGE = ("client/java/pom.xml", "client/java/src/**/*.java", "proto/**/*.proto")


def _unless_built(folder, sources, build):
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    stamp = folder / digest.hexdigest()
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        build()
        stamp.touch()


def _maven(folder, *arguments):
    subprocess.run([*MAVEN, *arguments], cwd=folder, env=os.environ | MAVEN_ENV, check=True)


def _class_path(folder):
    return f"{folder}/package/sidelock.jar:{folder}/libraries/*:{folder}/classes"


def _build(folder):
    package = [path for pattern in PACKAGE for path in sorted(ROOT.glob(pattern))]
    programs = sorted([*PUPPETS.glob("java/*.java"), *HERE.glob("*.java")])

    def make_jar():
        for path in package:
            copy = folder / "package" / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        _maven(folder / "package/client/java", "package")
        (made,) = folder.glob("package/client/java/target/*.jar")
        made.rename(folder / "package/sidelock.jar")

    def copy_libraries():
        _maven(HERE, COPY_LIBRARIES, f"-DoutputDirectory={folder}/libraries")

    def compile_programs():
        javac = ["javac", *(f"-J{flag}" for flag in QUICK_JVM), "-encoding", "UTF-8", "-proc:none"]
        places = ["-cp", _class_path(folder), "-d", folder / "classes"]
        subprocess.run([*javac, "-Xlint:all,-path", "-Werror", *places, *programs], check=True)

    _unless_built(folder / "package", package, make_jar)
    _unless_built(folder / "libraries", [HERE / "pom.xml"], copy_libraries)
    _unless_built(folder / "classes", [*package, HERE / "pom.xml", *programs], compile_programs)


def jar():
    return built_once("java", _build) / "package/sidelock.jar"


def java(*arguments):
    """The command that runs one of the test programs."""
    return ["java", *QUICK_JVM, "-cp", _class_path(built_once("java", _build)), *arguments]
