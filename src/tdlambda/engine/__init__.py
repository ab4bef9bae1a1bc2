"""The compiled step, and the loops that feed it. `Engine` puts them together for one learner."""
