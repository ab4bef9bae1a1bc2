"""Forecasting the signals of a log, online."""
