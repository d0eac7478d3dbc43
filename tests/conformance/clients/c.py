"""The C library. CMake builds its puppet."""

from support.paths import program

LACKS = {"tcp", "refusal of 0.1"}
# The sanitizer looks for leaks at the exit, and should blame the right test.
REUSED = False


def command():
    return [program("conformance_puppet")]
