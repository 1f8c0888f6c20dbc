"""Exports, plots and HTML pages."""
