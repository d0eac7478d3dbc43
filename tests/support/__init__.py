"""The harness of the pytest suites: real processes, a client and a fault proxy. See world.py."""
