"""The model that a training is to teach: a new one, or a copy of one that knows something."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, cast

from sonar_atr.core.errors import UsageError
from sonar_atr.workflows.models import Model, new_model


@dataclass(frozen=True)
class Trainee:
    """What the user asked of a training. `earlier` is the model to go on from."""

    method: str | None = None
    pretrained: str | None = None
    seed: int = 0
    earlier: Model | None = None
    keep_examples: bool = True

    def __post_init__(self) -> None:
        if self.earlier is None:
            return
        if not hasattr(self.earlier, "partial_fit"):
            raise UsageError(f"{self.earlier.method} cannot add to a model: train it anew")
        if self.pretrained or self.method not in (None, self.earlier.method):
            raise UsageError(
                "a model that is added to keeps its own method and pretrained features"
            )

    def model(self, family: ModuleType) -> Model:
        """A model to teach. With no method and no earlier one, it is the `family`'s default."""
        model: Any
        if self.earlier is None:
            method = self.method or family.DEFAULT_METHOD
            model = new_model(method, pretrained=self.pretrained, seed=self.seed)
        else:
            model = type(self.earlier).from_state(self.earlier.state())
            model.seed = self.seed
        if not self.keep_examples:
            if not hasattr(model, "keep_examples"):
                raise UsageError(f"only hog-net can leave out its examples, not {model.method}")
            model.keep_examples = False
        return cast(Model, model)

    def teach(self, model: Any, *examples: Any, **more: Any) -> None:
        (model.fit if self.earlier is None else model.partial_fit)(*examples, **more)
