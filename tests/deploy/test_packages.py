"""Sidelock as installed, from the .deb and from a clone, with its source and build folders gone.

Both come from the Dockerfile's build stage, which has compiled a clone already.
"""

import pytest

from deploy.buildah import BASE

pytestmark = [pytest.mark.timeout(1200), pytest.mark.xdist_group("images")]

APT_INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends"
PREFIXES = {"deb": "/usr", "clone": "/opt/sidelock"}
BUILDS = {
    "pkg-config": "cc -o stock $examples/stock.c $(pkg-config --cflags --libs sidelock hiredis)",
    "find_package": "cmake -G Ninja $examples && cmake --build . --target stock",
}


@pytest.fixture(scope="module")
def machines(buildah):
    """A container for each way of installing, with a compiler."""
    deb = buildah.build("build")
    clone = buildah.container("localhost/build")
    tidy = "rm -r /src /build /usr/local/*"
    buildah.shell(clone, f"cmake --install /build --prefix {PREFIXES['clone']}; {tidy}")
    buildah.shell(deb, f"{APT_INSTALL} dpkg-dev file; cd /build; cpack -B /package; cd /; {tidy}")
    buildah.shell(deb, f"{APT_INSTALL} /package/sidelock_*.deb")
    return {"deb": deb, "clone": clone}


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("source", PREFIXES)
def test_the_stock_example_builds_and_sells(buildah, machines, redis, source, build):
    prefix = PREFIXES[source]
    elsewhere = f"""export PATH={prefix}/bin:$PATH CMAKE_PREFIX_PATH={prefix} \
        PKG_CONFIG_PATH={prefix}/lib/pkgconfig LD_LIBRARY_PATH={prefix}/lib"""
    script = f"""
        {elsewhere if source == "clone" else ""}
        cd "$(mktemp -d)"
        examples={prefix}/share/doc/sidelock/examples
        {{ {BUILDS[build]}; }} >&2
        export SIDELOCK_SOCKET=$PWD/socket
        sidelockd --redis {redis.url} --settle 0 &
        trap 'kill $!; wait' EXIT
        sidelock run -w 15s started -- true
        ./stock --redis {redis.address} --fill 200 >&2
        ./stock --redis {redis.address}
    """
    assert buildah.shell(machines[source], script) == "sold 200"


def test_the_deb_brings_what_a_bare_debian_lacks_and_leaves_nothing(buildah, machines):
    bare = buildah.container(BASE)
    buildah("copy", bare, buildah("mount", machines["deb"]) + "/package/sidelock_*.deb", "/tmp/")
    buildah.shell(bare, f"apt-get -q update; {APT_INSTALL} /tmp/sidelock_*.deb")
    assert buildah.shell(bare, "sidelockd --version").startswith("sidelockd ")
    assert "libsidelock.so.0 " in buildah.shell(bare, "ldconfig -p")
    files = buildah.shell(bare, "dpkg --listfiles sidelock").splitlines()
    assert {
        "/usr/include/sidelock/v1/locks.proto",
        "/usr/share/bash-completion/completions/sidelock",
        "/usr/share/bash-completion/completions/sidelockd",
        "/usr/share/doc/sidelock/sidecar.md",
        "/usr/share/man/man1/sidelock.1.gz",
        "/usr/share/man/man8/sidelockd.8.gz",
    } <= set(files)
    assert not buildah.shell(bare, "dpkg --purge sidelock >&2; find /usr /etc -name '*sidelock*'")
