"""Fills in a page's template. Every value is escaped, unless the template says otherwise."""

import os
from collections.abc import Mapping
from pathlib import Path

import jinja2

TEMPLATES = Path(__file__).parent / "templates"


def render_page(template: str, values: Mapping[str, object]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A file's name may hold bytes that are not text.
    return environment.get_template(template).render(values).encode(errors="replace")


def playable_url(path: str) -> str:
    """The `file:` URL of a file on this machine, or else nothing.

    A track id is any text, and one such as //host/share would send the browser to that host.
    """
    is_remote = path.replace("\\", "/").startswith("//")
    if is_remote or not os.path.isabs(path) or not os.path.isfile(path):
        return ""
    return Path(path).as_uri()
