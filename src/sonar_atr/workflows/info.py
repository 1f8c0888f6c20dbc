"""What a log or a model holds."""

from typing import Any

from sonar_atr.core.files import PathLike
from sonar_atr.core.modelfile import is_model_file, read_model_file
from sonar_atr.formats.logs import is_bag_folder, open_log
from sonar_atr.workflows.models import load


def info(path: PathLike, *, topic: str | None = None) -> dict[str, Any]:
    """JSON values that describe a model, log, mosaic, video or image."""
    if is_bag_folder(path) or not is_model_file(path):
        return open_log(path, topic=topic).info()
    model = load(path)
    settings = read_model_file(path)[1].settings
    settings.pop("layers", None)
    return {"file": str(path), "kind": model.kind, "method": model.method, **settings}
