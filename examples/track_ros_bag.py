"""Feed the tracker from a ROS bag, as a vehicle's node would from its sonar's topic.

python examples/track_ros_bag.py BAG MODEL [TOPIC]

Needs the `ros` extra. The bag may be ROS 1 or 2, with ProjectedSonarImage or Image messages.
"""

import sys

import sonar_atr

bag, model_file, *topic = sys.argv[1:]
mounting = sonar_atr.Mounting(forward_m=0.8, pitch_deg=-15)  # In the nose, tilted down.
tracker = sonar_atr.Tracker(sonar_atr.load(model_file), mounting=mounting)

for frame in sonar_atr.open(bag, topic=topic[0] if topic else None):
    # With navigation, add pose=sonar_atr.Pose(north_m, east_m, heading_deg, altitude_m=...).
    tracks = tracker.update(frame, frame.time_s)
    print(f"frame {frame.index}: {len(tracks)} target(s)")
    for track in tracks:
        line = f"  {track.id} {track.label}"
        if track.range_m is not None:
            line += f" at {track.range_m:.1f} m, bearing {track.bearing_deg:+.0f}"
        if track.vehicle is not None:
            line += (
                f"; we are at x {track.vehicle.x_m:+.1f} m, y {track.vehicle.y_m:+.1f} m from it"
            )
        print(line)
