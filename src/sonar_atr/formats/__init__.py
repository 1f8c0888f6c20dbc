"""Readers and writers: images, chips, labels and sonar logs."""
