"""Learning with eligibility traces. Names load on first use, so that importing the package is quick."""

import gymnasium
import lazy_loader

from tdlambda.core import sources as _sources  # noqa: F401 (it notes the state of the files before any other is read)

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

for _name in (
    "random-walk", "random-walk-1000", "boyan", "baird", "yu", "collision",
    "mountain-car", "cart-pole", "puddle-world", "gridworld", "access-control",
):  # fmt: skip
    _id = f"tdlambda/{_name.title().replace('-', '')}-v0"
    gymnasium.register(_id, "tdlambda.tasks.gym_env:TaskEnv", kwargs={"task": _name})
