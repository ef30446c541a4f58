"""Tells the user how to install what a command needs beyond the plain package."""

from collections.abc import Iterator
from contextlib import contextmanager

from tonearm_server.faults import SetupError


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of code that needs an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"This needs {error.name}, which is not installed. In Tonearm's folder, run: "
            f"pip install '.[{extra}]'"
        ) from error
