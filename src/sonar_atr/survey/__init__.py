"""From logs to contacts: correcting, tiling, measuring, merging and storing."""
