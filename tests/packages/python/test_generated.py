"""The package's protobuf modules say what the .proto files say."""

import ast
import subprocess

import pytest

from support.paths import ROOT

PACKAGE = ROOT / "client/python"


def descriptor(path):
    """The module's text depends on the version of protoc, but its descriptor does not."""
    [call] = (
        node
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "AddSerializedFile"
    )
    return call.args[0].value


@pytest.mark.parametrize("module", ["sidelock/v1/locks_pb2.py", "sidelock/v1/ttrpc_pb2.py"])
def test_a_generated_module_is_up_to_date(tmp_path, module):
    subprocess.run([PACKAGE / "generate", tmp_path], check=True)
    is_in_step = descriptor(PACKAGE / module) == descriptor(tmp_path / module)
    assert is_in_step, "run client/python/generate"
