"""`Predictor`, `Agent` and `Horde`: learning from the transitions that the user hands over."""
