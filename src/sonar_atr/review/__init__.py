"""The local web page on which people check, name and draw contacts."""

from sonar_atr.review.server import serve

__all__ = ["serve"]
