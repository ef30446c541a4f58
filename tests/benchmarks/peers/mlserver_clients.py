"""Starts MLServer with a worker for each core, and measures its tracks a second over gRPC."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc
from mlserver.grpc.dataplane_pb2 import ModelInferRequest, ModelReadyRequest
from mlserver.grpc.dataplane_pb2_grpc import GRPCInferenceServiceStub

from tests.benchmarks.peers.answering import answer
from tests.benchmarks.timing import rate_of

_MODEL = {"name": "genres", "implementation": f"{__package__}.mlserver_model.Genres"}
_START_SECONDS = 120
_STOP_SECONDS = 20


@contextmanager
def serving():
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        grpc_port, http_port = (listener.getsockname()[1] for listener in listeners)
    settings = {
        "host": "127.0.0.1",
        "grpc_port": grpc_port,
        "http_port": http_port,
        "grpc_max_message_length": 64 << 20,
        "parallel_workers": len(os.sched_getaffinity(0)),
        "debug": False,
        "metrics_endpoint": None,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.json").write_text(json.dumps(settings))
        Path(folder, "model-settings.json").write_text(json.dumps(_MODEL))
        command = [Path(sys.executable).with_name("mlserver"), "start", folder]
        with subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=sys.stderr
        ) as server:
            try:
                with grpc.insecure_channel(f"127.0.0.1:{grpc_port}") as channel:
                    yield _once_ready(GRPCInferenceServiceStub(channel), server)
            finally:
                server.terminate()
                try:
                    server.wait(_STOP_SECONDS)
                finally:
                    server.kill()


def _once_ready(stub, server):
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(grpc.RpcError):
            if stub.ModelReady(ModelReadyRequest(name=_MODEL["name"])).ready:
                return stub
        time.sleep(0.2)
    sys.exit("MLServer did not start.")


def classify(stub, path):
    request = ModelInferRequest(model_name=_MODEL["name"])
    audio = request.inputs.add(name="audio", datatype="BYTES", shape=[1])
    audio.contents.bytes_contents.append(Path(path).read_bytes())
    return stub.ModelInfer(request)


if __name__ == "__main__":
    with serving() as ready:
        answer(lambda paths: rate_of(lambda path: classify(ready, path), paths))
