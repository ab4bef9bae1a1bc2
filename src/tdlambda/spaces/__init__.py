"""Gymnasium's observations and actions, and the flat numbers that stand for them in compiled code."""
