"""Detectors, one module a method. To add one, subclass `base.Detector` and list it here."""

METHODS = {
    "hog-net": "sonar_atr.detect.net:NetDetector",
    "hog-svm": "sonar_atr.detect.hog_svm:HogSvmDetector",
}
"""Where each method's class lives. It is imported on first use."""

DEFAULT_METHOD = "hog-net"
