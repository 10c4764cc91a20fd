"""Fills the HTML templates. Everything that goes into one is escaped, and a page runs no script but its own."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

TEMPLATES = Path(__file__).with_name("templates")


def render(page: str, scripts: tuple[str, ...], **values: Any) -> str:
    """`page` and `scripts` are files in TEMPLATES."""
    script = "".join(map(_text, scripts))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    own = {"script": Markup(script), "script_hash": script_hash, "style": Markup(_text("page.css"))}
    return _environment().get_template(page).render(values | own)


def _text(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    loader = FileSystemLoader(TEMPLATES)
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
