"""The ports that a process serves: the API with health and reflection, probes, and metrics."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from tonearm.connection import KEEPALIVE_MS, is_loopback
from tonearm_server.faults import SetupError
from tonearm_server.runtime import metrics
from tonearm_server.runtime.access import Tokens, server_credentials
from tonearm_server.runtime.interception import Gate
from tonearm_server.runtime.settings import Settings

_OPTIONS = (
    ("grpc.so_reuseport", 0),  # or two servers share a port in silence
    # Clients look for new replicas only when a connection ends. Calls under way still finish.
    ("grpc.max_connection_age_ms", 30_000),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
    # Read-ahead is memory that the callers, not we, would control.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 1 << 20),
    ("grpc.http2.max_frame_size", 1 << 20),  # a whole chunk, in place of 64 frames
)
_SERVING = health_pb2.HealthCheckResponse.SERVING
_NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING


class ApiServer:
    """The API's port. It refuses calls from `start` until `open`."""

    def __init__(self, settings: Settings) -> None:
        if bool(settings.tls_cert) != bool(settings.tls_key):
            raise SetupError("TLS needs both --tls-cert and --tls-key.")
        is_secure = settings.tls_cert and settings.tokens_file
        if not (is_secure or settings.insecure or is_loopback(settings.listen)):
            raise SetupError(
                f"Refusing to listen on {settings.listen} without TLS and tokens. Give --tls-cert, "
                "--tls-key and --tokens-file, or --insecure if the network is trusted."
            )
        self._settings = settings
        self._gate = Gate(Tokens(settings.tokens_file) if settings.tokens_file else None)
        self._credentials = None
        if settings.tls_cert and settings.tls_key:
            self._credentials = server_credentials(settings.tls_cert, settings.tls_key)
        self._health: Any = health.aio.HealthServicer()
        self._names = [""]
        self.grpc_server = grpc.aio.server(interceptors=[self._gate], options=_OPTIONS)

    @asynccontextmanager
    async def observed(self) -> AsyncIterator[None]:
        """Serve probes and metrics. These start first, as the rest may wait long for Kafka."""
        await self._report(is_ready=False)
        await self._health.set("liveness", _SERVING)
        async with AsyncExitStack() as stack:
            if address := self._settings.health_listen:
                probes = grpc.aio.server(options=_OPTIONS)
                health_pb2_grpc.add_HealthServicer_to_server(self._health, probes)
                _bind(probes, address, None)
                await probes.start()
                stack.push_async_callback(probes.stop, None)
            if address := self._settings.metrics_listen:
                host, _, port = address.rpartition(":")
                try:
                    start_http_server(int(port), host.strip("[]"))
                except (OSError, ValueError) as error:
                    raise SetupError(f"Cannot serve metrics on {address}: {error}") from error
            yield

    async def start(self, service_names: Sequence[str]) -> str:
        """Serve what was added to `grpc_server`, and return the address with its real port."""
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self.grpc_server)
        reflection.enable_server_reflection(
            [*service_names, health.SERVICE_NAME, reflection.SERVICE_NAME], self.grpc_server
        )
        self._names += service_names
        await self._report(is_ready=False)
        port = _bind(self.grpc_server, self._settings.listen, self._credentials)
        await self.grpc_server.start()
        return f"{self._settings.listen.rpartition(':')[0]}:{port}"

    async def open(self) -> None:
        self._gate.is_open = True
        await self._report(is_ready=True)

    async def drain(self) -> None:
        """Take no new calls, and let those under way finish."""
        await self._report(is_ready=False)
        await self.grpc_server.stop(self._settings.drain_seconds)

    async def _report(self, *, is_ready: bool) -> None:
        metrics.READY.set(is_ready)
        for name in self._names:
            await self._health.set(name, _SERVING if is_ready else _NOT_SERVING)


def _bind(server: grpc.aio.Server, address: str, credentials: grpc.ServerCredentials | None) -> int:
    try:
        if credentials:
            return server.add_secure_port(address, credentials)
        return server.add_insecure_port(address)
    except RuntimeError as error:
        raise SetupError(
            f"Cannot listen on {address}: it is in use, or is not a HOST:PORT of this machine. "
            "Choose another."
        ) from error
