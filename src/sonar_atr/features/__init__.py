"""Descriptions of images that classifiers and detectors share."""
