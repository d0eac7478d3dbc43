"""grpcurl, Node's gRPC library and containerd's ttrpc client."""

import json
import signal
import subprocess

import pytest

from interop.grpc import builds

pytestmark = [pytest.mark.all, pytest.mark.timeout(400)]


def grpcurl(sidecar, *words, options=()):
    return ["grpcurl", "-plaintext", *options, f"unix://{sidecar.socket}", *words]


def test_grpcurl_holds_a_lock_until_it_is_interrupted(world, sidecar):
    command = grpcurl(sidecar, "sidelock.v1.Locks/Hold", options=["-d", '{"names":["x"]}'])
    # A shell's background job, as this may be, inherits an ignored SIGINT.
    holder = world.spawn("env", "--default-signal=INT", *command)
    holder.wait_for_log('"token"')
    session = sidecar.session()
    session.busy("x")
    holder.signal(signal.SIGINT)
    session.acquire("x", wait=10)


def test_grpcurl_lists_and_describes_every_service(world, sidecar):
    assert world.run(*grpcurl(sidecar, "list")).stdout.split() == [
        "grpc.health.v1.Health",
        "grpc.reflection.v1.ServerReflection",
        "grpc.reflection.v1alpha.ServerReflection",
        "sidelock.v1.Locks",
    ]
    assert "rpc Hold" in world.run(*grpcurl(sidecar, "describe")).stdout
    described = world.run(*grpcurl(sidecar, "describe", "sidelock.v1.HoldRequest")).stdout
    assert "repeated string names" in described
    assert "not found" in world.run(*grpcurl(sidecar, "describe", "no.Such")).stderr


def test_grpcurl_checks_health(world, sidecar):
    answer = world.run(*grpcurl(sidecar, "grpc.health.v1.Health/Check")).stdout
    assert json.loads(answer) == {"status": "SERVING"}


def test_node_holds_a_lock_until_it_cancels(world, sidecar):
    holder = world.spawn(*builds.node_client(), sidecar.socket, "x", stdin=subprocess.PIPE)
    token = int(holder.wait_for_log(r"holding, with token (\d+)\n", 60)[1])
    holder.wait_for_log("error: INVALID_ARGUMENT")
    holder.wait_for_log("error: UNIMPLEMENTED")
    assert sidecar.inspect("x").holders[0].token == token

    holder.popen.stdin.write(b"\n")
    holder.popen.stdin.flush()
    sidecar.session().acquire("x", wait=10)
    assert holder.running


@pytest.mark.xdist_group("go")
def test_containerds_ttrpc_client_agrees_with_our_framing(world, sidecar):
    result = world.run(*builds.ttrpc_client(), sidecar.socket)
    assert result.stdout.splitlines() == [
        "token: true",
        "busy: pod-1 Aborted",
        "release: RELEASE_RESULT_RELEASED",
        "release: RELEASE_RESULT_RELEASED",
        "end: EOF",
        "error: InvalidArgument",
        "error: Unimplemented",
    ], result.stderr
