"""Rendering the templates: each gives one autoescaped page that needs no other file."""

import base64
from functools import cache
from importlib.metadata import version

import jinja2

from sonar_atr.core.files import PathLike, written_whole


def write_page(template: str, path: PathLike, **values: object) -> None:
    """Render `templates/<template>` to `path`, whole or not at all."""
    page = _environment().get_template(template).stream(**values)
    with written_whole(path) as draft, draft.open("wb") as file:
        page.dump(file, encoding="utf-8", errors="backslashreplace")


def data_uri(picture: bytes) -> str:
    """A PNG or JPEG as the `src` of an image."""
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _fixed(value: float | None, digits: int = 1) -> str:
    return "" if value is None else f"{value:z,.{digits}f}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sonar_atr.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_uri=data_uri, fixed=_fixed)
    environment.globals["version"] = version("sonar-atr")
    return environment
