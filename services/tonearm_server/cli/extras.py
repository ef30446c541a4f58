"""Tells the user how to install what a command needs and does not find."""

from collections.abc import Iterator
from contextlib import contextmanager

from tonearm_server.faults import SetupError


@contextmanager
def needing_extra(extra: str = "") -> Iterator[None]:
    """Wrap the imports of code that needs an extra or, with none, more than the image holds."""
    package = f"'.[{extra}]'" if extra else "."
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"This needs {error.name}, which is not installed. In Tonearm's folder, run: "
            f"pip install {package}"
        ) from error
