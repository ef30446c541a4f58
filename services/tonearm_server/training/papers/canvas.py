"""What the papers' plots share."""

from pathlib import Path

from matplotlib.figure import Figure

from tonearm_server.faults import SetupError

# Okabe and Ito's colours, which colour-blind people can tell apart. Each has its own marker too.
COLOURS = ("#E69F00", "#CC79A7", "#0072B2", "#000000")
MARKERS = ("o", "^", "s", "x")


def save(figure: Figure, file: Path) -> None:
    try:
        figure.savefig(file, dpi=100)
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}. Give another --out.") from error
