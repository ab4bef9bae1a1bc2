"""Show the algorithms with their settings, the tasks and the figures."""

import argparse
from typing import Any


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> None:
    from tdlambda.algorithms import ALGORITHMS
    from tdlambda.figures import FIGURES
    from tdlambda.optimizers import OPTIMIZERS
    from tdlambda.tasks import TASKS

    for heading, predicts in (("Algorithms for prediction", True), ("Algorithms for control", False)):
        _show(heading, {name: kind for name, kind in ALGORITHMS.items() if kind().family.acts != predicts})
    _show("Optimizers (for the methods that take one)", OPTIMIZERS)
    _show("Tasks (or any Gymnasium id)", TASKS)
    print("Figures:", *FIGURES, sep="\n  ")


def _show(heading: str, kinds: dict[str, Any]) -> None:
    print(f"{heading}:")
    for name, kind in kinds.items():
        settings = " ".join(f"{key}={value}" for key, value in kind().settings().items() if value is not None)
        print(f"  {name:27}{kind.__doc__.splitlines()[0]}\n  {'':27}{settings}".rstrip())
    print()
