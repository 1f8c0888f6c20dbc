"""The class behind each method's name, and loading a model."""

from collections.abc import Iterable
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from sonar_atr import classify, detect
from sonar_atr.core.errors import FileError, UsageError
from sonar_atr.core.files import PathLike
from sonar_atr.core.modelfile import read_model_file


def model_class(method: str) -> Any:
    if method in detect.METHODS:
        return resolve_name(detect.METHODS[method])
    if method in classify.METHODS:
        return classify.classifier_class(method)
    choices = ", ".join([*classify.METHODS, *detect.METHODS])
    raise UsageError(f"no method is called {method!r}: choose from {choices}")


def load(path: PathLike) -> Any:
    """The classifier or detector that `model.save(path)` wrote."""
    method, state = read_model_file(path)
    try:
        return model_class(method).from_state(state)
    except UsageError as error:
        raise FileError(path, f"its method {method!r} needs a newer sonar-atr") from error
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise FileError(path, f"damaged model file ({error!r})") from error


def as_model(model: Any, kind: str | None = None) -> Any:
    """A model, loaded if it is given as a path, and checked to be of `kind`."""
    loaded = model if hasattr(model, "state") else load(model)
    if kind and loaded.kind != kind:
        name = "the model" if loaded is model else model
        raise UsageError(f"{name} is a {loaded.kind} ({loaded.method}), but this needs a {kind}")
    return loaded


def one_or_many(given: Any) -> list[Any]:
    """A path or a model, or several, as a list."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def new_model(method: str, *, pretrained: str | None = None, seed: int = 0) -> Any:
    """An untrained model."""
    kind = model_class(method)
    if not pretrained:
        return kind(seed=seed)
    if "pretrained" not in signature(kind).parameters:
        raise UsageError(f"{method} takes no pretrained features: leave out the method")
    return kind(seed=seed, pretrained=pretrained)
