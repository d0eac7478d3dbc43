"""What a test says about itself."""

import pytest

# The numbers of the rules in docs/clients.md that it checks.
rule = pytest.mark.rule
# Optional parts that a client must have for it, or must lack. README.md lists them.
needs = pytest.mark.needs
lacking = pytest.mark.lacking

# An unlock that the sidecar did not answer.
UNCONFIRMED = ("unavailable", "ok")
LONG_MS = 600_000
