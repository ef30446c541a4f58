"""The command that runs the services."""

from typing import Any

import click

from tonearm_server.cli.options import options_for
from tonearm_server.runtime.settings import SERVICES, Settings


@click.command()
@click.argument("service", required=False, type=click.Choice(SERVICES))
@options_for(Settings)
def serve(service: str | None, **settings: Any) -> None:
    """Run all three services on one port, or one of them."""
    from tonearm_server.app.standalone import serve

    serve(Settings(**settings), [service] if service else SERVICES)
