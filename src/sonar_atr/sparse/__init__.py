"""Sparse coding: few atoms of a dictionary that explain a signal."""

from sonar_atr.sparse.lasso import homotopy
from sonar_atr.sparse.spike_slab import spike_and_slab

__all__ = ["homotopy", "spike_and_slab"]
