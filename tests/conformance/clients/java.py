"""The Java package."""

from packages.java.builds import java

LACKS = set()


def command():
    return java("Puppet")
