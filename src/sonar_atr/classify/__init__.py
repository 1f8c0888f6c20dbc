"""Chip classifiers, one module a method. To add one, subclass `Classifier` and list it here."""

import importlib
from typing import Any

from sonar_atr.classify.base import Classifier, Explanation, Verdict
from sonar_atr.core.errors import UsageError

DEFAULT_METHOD = "pose-src"

METHODS = {
    "pose-src": "PoseSrcClassifier",
    "src": "SrcClassifier",
    "sift-svm": "SiftSvmClassifier",
}
"""Each method's class. It lives in the module of the method's name, imported on first use."""

__all__ = ["DEFAULT_METHOD", "METHODS", "Classifier", "Explanation", "Verdict", "classifier_class"]
__all__ += METHODS.values()


def classifier_class(method: str = DEFAULT_METHOD) -> type[Classifier]:
    """The class that implements a method."""
    if method not in METHODS:
        raise UsageError(f"no classifier is called {method!r}: choose from {', '.join(METHODS)}")
    module = importlib.import_module(f"{__name__}.{method.replace('-', '_')}")
    found: type[Classifier] = getattr(module, METHODS[method])
    return found


def __getattr__(name: str) -> Any:
    for method, class_name in METHODS.items():
        if name == class_name:
            return classifier_class(method)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
