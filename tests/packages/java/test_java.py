"""What the conformance suite cannot ask of the Java package: its contracts, and installing."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from conformance.puppet import Puppet
from packages.java import builds
from support.paths import ROOT
from support.waiting import wait_until

pytestmark = [pytest.mark.all, pytest.mark.timeout(900)]

START_SECONDS = 120  # for a JVM on a loaded machine
STOCK = 1000

SHOP = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>shop</artifactId><version>1</version>
  <dependencies>{dependency}</dependencies>
</project>"""

# The user's repository is only read, which spares downloading Maven's plugins again.
SETTINGS = """<settings>
  <localRepository>{own}</localRepository>
  <profiles><profile>
    <id>cache</id>
    <repositories><repository>{cache}</repository></repositories>
    <pluginRepositories><pluginRepository>{cache}</pluginRepository></pluginRepositories>
  </profile></profiles>
  <activeProfiles><activeProfile>cache</activeProfile></activeProfiles>
</settings>"""


def test_the_contracts_of_lock_and_of_shedlock(world, sidecar):
    tests = ("io.sidelock.PartsTest", "io.sidelock.LockTest")
    junit = builds.java("org.junit.runner.JUnitCore", *tests)
    ran = world.run(*junit, env=sidecar.client_env, timeout=300)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert sidecar.status().waiting == 0


def install_and_build_shop(world):
    """Returns the command of a project that has only what the README tells it to add."""
    shop = world.folder / "shop"
    shop.mkdir()
    readme = (ROOT / "client/java/README.md").read_text()
    dependency = re.search(r"<dependency>.*?</dependency>", readme, re.DOTALL)[0]
    (shop / "pom.xml").write_text(SHOP.format(dependency=dependency))
    cache = f"<id>cache</id><url>{(Path.home() / '.m2/repository').as_uri()}</url>"
    (shop / "settings.xml").write_text(SETTINGS.format(own=shop / "repository", cache=cache))
    shutil.copy(builds.HERE / "Stock.java", shop)

    def run(*command, cwd=shop):
        ran = world.run(*command, cwd=cwd, env=builds.MAVEN_ENV, timeout=300)
        assert ran.returncode == 0, ran.stdout + ran.stderr

    maven = [*builds.MAVEN, "--settings", shop / "settings.xml"]
    install = "org.apache.maven.plugins:maven-install-plugin:3.1.4:install-file"
    run(*maven, install, f"-Dfile={builds.jar()}", cwd=world.folder)
    run(*maven, builds.COPY_LIBRARIES, "-DoutputDirectory=lib", "-Dmdep.stripVersion")
    assert sorted(os.listdir(shop / "lib")) == ["protobuf-java.jar", "sidelock.jar"]
    run("javac", *(f"-J{flag}" for flag in builds.QUICK_JVM), "-cp", "lib/*", "Stock.java")
    return ["java", *builds.QUICK_JVM, "-cp", f"{shop}:{shop}/lib/*", "Stock"]


def test_installed_elsewhere_it_sells_the_stock_exactly(world, redis):
    command = install_and_build_shop(world)
    store = redis.connect()
    store.set("stock", STOCK)
    sellers = [
        world.spawn(
            *command, redis.port, env=world.sidecar(redis).client_env, stdin=subprocess.PIPE
        )
        for _ in range(2)
    ]
    for seller in sellers:
        seller.wait_for_log("ready", START_SECONDS)
    for seller in sellers:
        seller.popen.stdin.close()

    assert [seller.wait(START_SECONDS) for seller in sellers] == [0, 0]
    assert sum(int(seller.wait_for_log(r"sold (\d+)")[1]) for seller in sellers) == STOCK
    tokens = [int(token) for token in store.lrange("tokens", 0, -1)]
    assert tokens == sorted(set(tokens))


def tokens(word, *jvms):
    return sorted(int(token) for jvm in jvms for token in re.findall(rf"{word} (\d+)\n", jvm.log))


def test_a_spring_job_runs_on_one_of_two_jvms_and_is_never_skipped_in_silence(world, redis):
    pods = [world.sidecar(redis) for _ in range(2)]
    env = {"JOB_FOLDER": world.folder}
    jvms = [world.spawn(*builds.java("SpringJob"), env=pod.client_env | env) for pod in pods]

    def wait_for_run(number):
        """Returns its token, its JVM and the other JVM, once that has skipped the job."""
        wait_until(lambda: len(tokens("started", *jvms)) >= number, timeout=START_SECONDS)
        token = tokens("started", *jvms)[-1]
        runner, other = sorted(jvms, key=lambda jvm: token not in tokens("started", jvm))
        ticks = other.log.count("tick")
        wait_until(lambda: other.log.count("tick") >= ticks + 3, timeout=START_SECONDS)
        assert len(tokens("started", *jvms)) == number
        return token, runner, other

    token, runner, _ = wait_for_run(1)
    assert pods[0].inspect("report").holders[0].token == token
    (world.folder / str(token)).touch()
    runner.wait_for_log(f"finished {token}")

    token, runner, _ = wait_for_run(2)
    pods[0].control.revoke("report")
    runner.wait_for_log(f"interrupted {token}")
    runner.wait_for_log("LockException: report lost its lock")

    token, runner, other = wait_for_run(3)
    pods[jvms.index(other)].kill()
    other.wait_for_log("LockException: report was not run: cannot reach the sidecar")

    pods[jvms.index(other)].start()
    runner.kill()
    wait_until(lambda: max(tokens("started", other), default=0) > token, "the other to take over")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a program as another user")
@pytest.mark.skipif(os.path.exists("/run/sidelock"), reason="the standard socket comes first")
def test_the_per_user_socket_must_be_served_by_that_user(world):
    path = world.folder / "sidelock/sidelock.sock"
    path.parent.mkdir()
    impostor = world.enter_context(socket.socket(socket.AF_UNIX))
    impostor.bind(str(path))
    impostor.listen()
    path.chmod(0o777)
    # The user has no name, and may read the checkout wherever that is.
    reading = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
    stranger = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups", *reading]
    env = {"XDG_RUNTIME_DIR": world.folder, "JAVA_TOOL_OPTIONS": "-XX:-UsePerfData"}
    app = Puppet(world, "java", wrapper=stranger, env=env)
    app.open(None)

    answer = app.try_lock("a", wait_ms=None)

    assert answer.result == "unavailable"
    assert f"{path}: another user listens there" in answer.error
    assert impostor.accept()[0].recv(1) == b""
    app.end()
