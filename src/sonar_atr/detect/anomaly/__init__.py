"""Finding objects with no model of the user's, and no training."""

from sonar_atr.detect.anomaly.detector import AnomalyDetector

__all__ = ["AnomalyDetector"]
