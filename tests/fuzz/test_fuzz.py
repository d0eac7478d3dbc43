"""Each fuzzer, on its seeds and briefly beyond. tests/fuzz/run goes on for longer."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.all
@pytest.mark.timeout(400)
def test_the_fuzzers_find_nothing():
    command = ["env", "JOBS=5", "SEED=1", HERE / "run", "1"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("no fault") == len(list(HERE.glob("fuzz_*.c")))
