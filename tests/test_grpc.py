"""gRPC shares the engine, keys, limits, shedding, draining and metrics. test_v2.py has the real clients."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from tritonclient.grpc import service_pb2 as messages
from tritonclient.grpc import service_pb2_grpc as stubs

from inkpaw import limits
from support import PHOTO, SEVEN, cli, serving, traffic, until

Code = grpc.StatusCode


def channel_to(server):
    """Each on a connection of its own."""
    return grpc.insecure_channel(server.grpc_address, [("grpc.use_local_subchannel_pool", 1)])


def request(*images, model="digits", **changes):
    tensor = {
        "name": "image",
        "datatype": "BYTES",
        "shape": [len(images)],
        "contents": {"bytes_contents": images},
    }
    return messages.ModelInferRequest(model_name=model, inputs=[tensor | changes])


def failure(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value.code(), dict(caught.value.trailing_metadata()).get("inkpaw-code")


def test_refusals_keep_their_codes_and_are_counted(server):
    before = server.metric("requests_total", route="grpc:ModelInfer")
    with channel_to(server) as channel:
        infer = stubs.GRPCInferenceServiceStub(channel).ModelInfer
        assert infer(request(SEVEN)).raw_output_contents[0] == b"\1\0\0\0" + b"7"
        assert failure(infer, request(b"junk")) == (Code.INVALID_ARGUMENT, "not_an_image")
        assert failure(infer, request(SEVEN, model="birds")) == (Code.NOT_FOUND, "unknown_model")
        assert failure(infer, request(SEVEN, model="")) == (Code.INVALID_ARGUMENT, "bad_request")
        assert failure(infer, request(SEVEN, shape=[2])) == (Code.INVALID_ARGUMENT, "bad_request")
        assert failure(infer, request(*[b"x"] * 1001)) == (Code.RESOURCE_EXHAUSTED, "too_many_images")
        junk = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        assert failure(junk, b"\xff\xff") == (Code.INVALID_ARGUMENT, "bad_request")
        assert server.metric("requests_total", route="grpc:ModelInfer") == before + 7
        assert failure(infer, request(bytes(limits.BODY_BYTES + 1)))[0] == Code.RESOURCE_EXHAUSTED
        assert infer(request(SEVEN)).model_name == "digits"


def test_keys_and_log_lines():
    options = ("--only", "digits", "--grpc-port", 0, "--log-format", "json", "--workers", 1)
    with serving(*options, env={"INKPAW_API_KEYS": "sesame"}) as server, channel_to(server) as channel:
        stub = stubs.GRPCInferenceServiceStub(channel)
        assert stub.ServerLive(messages.ServerLiveRequest()).live
        for name in ("ModelInfer", "ServerMetadata", "ModelReady", "ModelMetadata", "ModelConfig"):
            empty = getattr(messages, f"{name}Request")()
            assert (
                failure(getattr(stub, name), empty, metadata=[("x-api-key", "no")])[0] == Code.UNAUTHENTICATED
            )
        metadata = [("authorization", "Bearer sesame"), ("x-request-id", "r-1")]
        _, call = stub.ModelInfer.with_call(request(SEVEN), metadata=metadata)
        assert dict(call.trailing_metadata())["x-request-id"] == "r-1"
        line = json.loads(until(lambda: [each for each in server.log.splitlines() if '"r-1"' in each])[0])
        assert (line["route"], line["label"]) == ("grpc:ModelInfer", "7")


def test_it_sheds_and_drops_the_work_of_clients_that_leave(backbones):
    with (
        serving("--grpc-port", 0, "--workers", 1, "--queue-size", 4) as server,
        channel_to(server) as channel,
    ):
        infer = stubs.GRPCInferenceServiceStub(channel).ModelInfer
        calls = [infer.future(request(PHOTO, model="pets")) for _ in range(200)]
        assert {call.code() for call in calls} == {Code.OK, Code.UNAVAILABLE}
        assert failure(infer, request(*[PHOTO] * 300, model="pets"), timeout=0.5)[0] == Code.DEADLINE_EXCEEDED
        until(lambda: server.metric("requests_total", status="499") == 1 and not server.metric("queue_depth"))
        assert server.metric("predictions_total", model="pets") < 300


def test_it_drains(backbones):
    options = ("--grpc-port", 0, "--workers", 1, "--drain-seconds", 1)
    with serving(*options) as server, channel_to(server) as channel, ThreadPoolExecutor(1) as pool:
        stub = stubs.GRPCInferenceServiceStub(channel)
        long = pool.submit(stub.ModelInfer, request(*[PHOTO] * 100, model="pets"))
        with traffic(lambda: stub.ModelInfer(request(SEVEN)).model_name) as results:
            server.process.terminate()
            until(lambda: not stub.ServerReady(messages.ServerReadyRequest()).ready)
            time.sleep(0.2)
        assert set(results) == {"digits"}
        assert list(long.result().outputs[0].shape) == [100]
        assert server.process.wait(20) == 0


def test_a_taken_port_is_not_shared(server, tmp_path):
    port = server.grpc_address.rpartition(":")[2]
    assert "--grpc-port" in cli("serve", "--port", 0, "--grpc-port", port, cwd=tmp_path, ok=False).stderr
