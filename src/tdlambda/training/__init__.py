"""Runs on a task: the defaults, the runner, the results, and the workers that sweeps use too."""
