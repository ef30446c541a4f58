"""The report of `tonearm evaluate`: one page of tables and SVG, with no script."""

import os
from collections.abc import Mapping
from pathlib import Path

from tonearm_server.pictures.pages import playable_url, render_page

MAX_MISTAKES = 30


def evaluation_page(evaluation: Mapping[str, object], source: Path) -> bytes:
    """`evaluation` is what `--json` prints, and `source` the folder or table of the labels."""
    source = Path(os.path.abspath(source))
    root = source if source.is_dir() else source.parent

    def short_path(path: str) -> str:
        file = Path(os.path.abspath(path))
        return str(file.relative_to(root) if root in file.parents else file)

    return render_page(
        "evaluation.html",
        {
            **evaluation,
            "source": source.name,
            "max_mistakes": MAX_MISTAKES,
            "short_path": short_path,
            "playable_url": lambda path: playable_url(os.path.abspath(path)),
        },
    )
