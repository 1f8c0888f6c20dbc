"""Detectors: one module a method, behind `base.Detector`."""
