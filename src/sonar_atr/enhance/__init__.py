"""Image steps that prepare a sonar picture, each a plain function."""

from sonar_atr.enhance.pipeline import PAPER_STEPS, STEPS, enhance, stages

__all__ = ["PAPER_STEPS", "STEPS", "enhance", "stages"]
