import gc

import matplotlib
from hypothesis import settings

matplotlib.use("Agg")
gc.set_threshold(50_000, 20, 100)  # a full collection has every loop compiled so far to look through
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")
