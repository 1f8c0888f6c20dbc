"""The errors that a user can cause. Each message is one line; anything else is a bug."""

import importlib
import os
from types import ModuleType


class SonarError(ValueError):
    """Bad input. The command line prints the message and exits with 1."""


class UsageError(SonarError):
    """A wrong call, such as an unknown method. The command line exits with 2."""


class UnfitData(SonarError):
    """Training data that nothing can be learned from. A caller that knows its file names it."""


class FileError(SonarError):
    """A file that cannot be used, and why."""

    def __init__(self, path: str | os.PathLike[str], cause: object) -> None:
        # Both go to `args`, so that the error survives the trip from a worker process.
        super().__init__(os.fspath(path), " ".join(str(cause).split()))
        self.path: str = self.args[0]
        self.cause: str = self.args[1]

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SonarError(
            f"this needs the '{extra}' extra: in your clone of sonar-atr, "
            f'run pip install ".[{extra}]"'
        ) from error
