"""A server inside a command's own process, for commands that are given no --server.

If another process owns the data folder, the command uses that one. If that one is a command too
and ends first, this one takes over its port, and the SDK's retries carry the work across.
"""

import asyncio
import os
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tonearm_server.app.data_folder import DataFolder, Owner
from tonearm_server.app.wiring import Application
from tonearm_server.faults import SetupError
from tonearm_server.runtime.settings import SERVICES, Settings

_HOST = "127.0.0.1"
_POLL_SECONDS = 0.1
_OWNER_START_SECONDS = 60.0


@dataclass(frozen=True)
class Access:
    addresses: dict[str, str]  # by service
    token: str | None
    is_owner: bool


Ready = Callable[[Access], None]


@asynccontextmanager
async def classifier(settings: Settings) -> AsyncIterator[Access]:
    """Classify alone. It stores nothing, so it needs no data folder and takes no lock."""
    with tempfile.TemporaryDirectory(prefix="tonearm-") as folder:
        own, token = _private(replace(settings, data=Path(folder)), port=0)

        async def run(ready: Ready) -> None:
            def on_ready(address: str) -> None:
                ready(Access({"classify": address}, token, is_owner=True))

            await Application(
                own, ["classify"], on_ready, uses_relay=False, starts_workers=_workers_to_start(own)
            ).run()

        async with _in_background(run) as access:
            yield access


@asynccontextmanager
async def catalogue(settings: Settings) -> AsyncIterator[Access]:
    folder = DataFolder(settings.data)

    async def run(ready: Ready) -> None:
        deadline = asyncio.get_running_loop().time() + _OWNER_START_SECONDS
        last = folder.last_owner("ingest")
        while owners := folder.claim(SERVICES, is_command=True):
            last = owners.get("ingest")
            if access := _as_guest(owners, settings.data):
                ready(access)
                deadline = float("inf")
                if not (last and last.is_command):
                    await asyncio.Future()  # a server that stops may want its port back
            elif asyncio.get_running_loop().time() > deadline:
                raise SetupError(
                    f"Another process holds {settings.data} and is not serving yet. Try later."
                )
            await asyncio.sleep(_POLL_SECONDS)

        own, token = _private(settings, _free_port(last))

        def on_ready(address: str) -> None:
            folder.announce(Owner(os.getpid(), True, address))
            ready(Access(dict.fromkeys(SERVICES, address), token, is_owner=True))

        await Application(own, SERVICES, on_ready, starts_workers=_workers_to_start(own)).run()

    try:
        async with _in_background(run) as access:
            yield access
    finally:
        folder.release()


@asynccontextmanager
async def _in_background(run: Callable[[Ready], Awaitable[None]]) -> AsyncIterator[Access]:
    """Run a server beside the body. If the server fails, the body stops with its error."""
    access: asyncio.Future[Access] = asyncio.Future()

    def ready(given: Access) -> None:
        if not access.done():
            access.set_result(given)

    body, server = asyncio.current_task(), asyncio.ensure_future(run(ready))
    assert body

    def interrupt(_: object) -> None:
        body.cancel()

    server.add_done_callback(interrupt)
    try:
        yield await access
    finally:
        server.remove_done_callback(interrupt)
        server.cancel()
        with suppress(asyncio.CancelledError):
            await server


def _as_guest(owners: dict[str, Owner], data: Path) -> Access | None:
    """Return None while an owner is still starting."""
    some = next(iter(owners.values()))
    if missing := [service for service in SERVICES if service not in owners]:
        raise SetupError(
            f"Process {some.process_id} serves part of {data}, and nothing serves {missing[0]}. "
            f"Start `tonearm serve {missing[0]}` too, or stop that process."
        )
    if any(owner.needs_credentials for owner in owners.values()):
        raise SetupError(
            f"Process {some.process_id} serves {data} with TLS or tokens. Give --server "
            f"{some.address}, with --token-file and --ca-file."
        )
    if not all(owner.address for owner in owners.values()):
        return None
    addresses = {service: owner.address for service, owner in owners.items()}
    return Access(addresses, _token(data) if some.is_command else None, is_owner=False)


def _workers_to_start(settings: Settings) -> Literal["one", "none"]:
    """One worker loads a user's own models at the start, so that a bad one is refused at once."""
    return "one" if settings.model or settings.models else "none"


def _private(settings: Settings, port: int) -> tuple[Settings, str]:
    """Other users of this machine can reach loopback too, but cannot read the token."""
    own = replace(
        settings, listen=f"{_HOST}:{port}", tokens_file=settings.data / "token", drain_seconds=0
    )
    return own, _token(settings.data)


def _token(data: Path) -> str:
    path = data / "token"
    path.touch(0o600)
    if not path.stat().st_size:
        path.write_text(f"write {secrets.token_urlsafe()}\n")
    return path.read_text().split()[-1]


def _free_port(last: Owner | None) -> int:
    """The last command's port, where its guests are still knocking, or else any."""
    if last and last.is_command and last.address:
        port = int(last.address.rpartition(":")[2])
        with suppress(OSError), socket.create_server((_HOST, port)):
            return port
    return 0
