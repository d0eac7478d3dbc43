"""The installed library, as another project sees it."""

import re
import subprocess

import pytest

from support.paths import BUILD, ROOT
from support.process import environment

EXAMPLES = ROOT / "client/examples"
HEADER = (ROOT / "client/sidelock.h").read_text()
GUARD_TEST = ROOT / "tests/integration/library/guard.cpp"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]

# It defines two names that the library also uses inside.
CXX_PROGRAM = """
#include <sidelock.h>
extern "C" { int buffer_append = 1, sidelock__v1__lease__descriptor = 2; }
int main() {
    sidelock *sl;
    sidelock_lease lease;
    sidelock_lock_options options = SIDELOCK_LOCK_OPTIONS_INIT;
    if (sidelock_open(&sl, nullptr) || sidelock_lock(sl, "a", SIDELOCK_FOREVER, &options, &lease))
        return 1;
    sidelock_result result = sidelock_unlock(sl, &lease);
    sidelock_close(sl);
    return result;
}
"""


def output(*command, **variables):
    done = subprocess.run(command, env=environment(variables), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sanitizers():
    """What a program needs to link this build of the library."""
    kinds = re.search(r"SIDELOCK_SANITIZE:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    return [f"-fsanitize={kinds}"] if kinds else []


@pytest.fixture
def prefix(world):
    output("cmake", "--install", BUILD / "client", "--prefix", world.folder / "prefix")
    return world.folder / "prefix"


def pkg_config(prefix, *arguments):
    folder = next(prefix.rglob("sidelock.pc")).parent
    return output("pkg-config", *arguments, PKG_CONFIG_PATH=folder).split()


@pytest.mark.parametrize(("library", "table"), [("libsidelock.so", "-D"), ("libsidelock.a", "-g")])
def test_exactly_the_headers_functions_are_visible(library, table):
    symbols = output("nm", table, "--defined-only", "-j", BUILD / "lib" / library).split()
    # The two objects of the archive need these to find each other.
    between = {"sidelock_internal_publish", "sidelock_internal_start"} if table == "-g" else set()
    assert set(symbols) - between == set(
        re.findall(r"\b(sidelock_(?!inline)\w+)(?<!_fn)\(", HEADER)
    )


@pytest.mark.parametrize("call", ["sidelock_unlock(sl, 0)", "sidelock_ping(sl, 0)"])
def test_a_static_link_takes_the_reports_only_if_it_uses_them(world, call):
    source, built = world.folder / "user.c", world.folder / "user"
    source.write_text(f"#include <sidelock.h>\nsidelock *sl; int main(void) {{ return {call}; }}")
    library = [f"-I{ROOT / 'client'}", BUILD / "lib/libsidelock.a", "-lprotobuf-c"]
    output("cc", *sanitizers(), source, "-o", built, *library)
    assert ("sidelock_watch_next" in output("nm", built)) == ("ping" in call)


def test_it_needs_only_libc_and_protobuf_c():
    dynamic = output("readelf", "-d", BUILD / "lib/libsidelock.so")
    needed = set(re.findall(r"\(NEEDED\).*\[lib(.*?)\.so", dynamic))
    assert needed - {"asan", "ubsan", "tsan"} == {"c", "protobuf-c"}


def test_cxx_links_the_static_library_by_pkg_config(world, sidecar, prefix):
    source, built = world.folder / "user.cpp", world.folder / "user"
    source.write_text(CXX_PROGRAM)
    for shared in list(prefix.rglob("libsidelock.so*")):
        shared.unlink()
    flags = pkg_config(prefix, "--static", "--cflags", "--libs", "sidelock")
    output("c++", "-std=c++11", *STRICT, *sanitizers(), source, "-o", built, *flags)
    output(built, **sidecar.client_env)


def test_the_examples_build_by_find_package(world, sidecar, prefix):
    build = world.folder / "build"
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(sanitizers())}"]
    output("cmake", "-G", "Ninja", "-S", EXAMPLES, "-B", build, *settings)
    output("cmake", "--build", build)
    assert "token" in output(build / "event_loop", "a", **sidecar.client_env)


def test_the_guard_works_in_cxx11(world, sidecar, prefix):
    flags = pkg_config(prefix, "--cflags", "--libs", "sidelock")
    built = world.folder / "guard"
    output("c++", "-std=c++11", *STRICT, *sanitizers(), GUARD_TEST, "-o", built, *flags)
    libraries = next(prefix.rglob("libsidelock.so")).parent
    output(built, LD_LIBRARY_PATH=libraries, **sidecar.client_env)


def test_a_guard_without_a_name_is_a_warning_in_cxx20(world):
    compiler = ["c++", "-std=c++20", *STRICT, "-fno-exceptions", f"-I{ROOT}/client"]
    source = """#include <sidelock.hpp>
        void work(sidelock *sl) { sidelock_guard(sl, "a", std::chrono::seconds(1)); }"""
    done = world.run(*compiler, "-fsyntax-only", "-xc++", "-", input=source, timeout=60)
    (error,) = [line for line in done.stderr.splitlines() if "error:" in line]
    assert "nodiscard" in error
