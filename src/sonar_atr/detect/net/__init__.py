"""The default detector: a small convolutional network that starts out knowing sonar."""

from sonar_atr.detect.net.detector import NetDetector, require_jax

__all__ = ["NetDetector", "require_jax"]
