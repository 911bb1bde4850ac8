"""Fills the templates. Users' text reaches a page only redacted, and escaped or as JSON data."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup

from submit.support.names import printable
from submit.support.redaction import redacted, without_folders


def render_template(template: str, scripts: Sequence[str] = (), **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    script = "".join(_asset(f"{name}.js") for name in scripts)
    environment.filters |= {"grouped": "{:,}".format, "printable": printable}
    environment.globals |= {
        "style": Markup(_asset("style.css")),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "navigation": {},
        "code": (),
    }
    return environment.get_template(template).render(**values)


def script_data(value: object) -> Markup:
    """JSON without a `<`, which is all that could end its script element."""
    return Markup(without_folders(msgspec.json.encode(value).decode()).replace("<", "\\u003c"))


def _shown(value: object) -> object:
    """Markup is ours, and whatever it holds of the user's has already passed through here."""
    return redacted(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
