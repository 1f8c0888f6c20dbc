"""Sparse coding: few atoms of a dictionary that explain a signal."""

from sonar_atr.sparse.lasso import homotopy

__all__ = ["homotopy"]
