"""Checks, errors and settings: plain Python that every other package uses."""
