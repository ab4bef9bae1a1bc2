"""What `sweep` returns."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tdlambda.sweeps.tables import SweepTables

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SweepResult(SweepTables):
    """The tables of a sweep, with their plots and their report."""

    def plot(self, parameter: str | None = None, by: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """The mean score against `parameter` (α if it varies), with a line for each method and value of `by`."""
        from tdlambda.sweeps.pictures import sensitivity_plot

        return sensitivity_plot(self, parameter, by, ax)

    def plot_curves(self, settings: Sequence[int] | None = None, ax: "Axes | None" = None) -> "Axes":
        """The learning curves of the given settings, or of each method's best."""
        from tdlambda.sweeps.pictures import curves_plot

        return curves_plot(self, settings, ax)

    def plot_differences(self, ax: "Axes | None" = None) -> "Axes":
        """The intervals of `differences`."""
        from tdlambda.sweeps.pictures import differences_plot

        return differences_plot(self, ax)

    def report(self, folder: str | os.PathLike[str]) -> None:
        """Write summary.csv, runs.csv, best.csv, differences.csv and index.html."""
        from tdlambda.sweeps.reporting import write_report

        write_report(self, folder)
