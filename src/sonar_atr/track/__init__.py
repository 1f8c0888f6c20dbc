"""Following targets from frame to frame, and placing the vehicle relative to them."""

from sonar_atr.track.poses import Mounting, Pose
from sonar_atr.track.results import RelativePose, Track
from sonar_atr.track.tracker import Tracker

__all__ = ["Mounting", "Pose", "RelativePose", "Track", "Tracker"]
