"""Scores for classifiers and detectors, and the distortions that test them."""
