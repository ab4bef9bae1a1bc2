"""Predict where the signals of a log are heading, learning as the rows come."""

import argparse
import functools
import sys
from pathlib import Path

from tdlambda.cli import reading_flags

_SETTINGS = ("targets", "horizons", "ahead", "quantiles", "above", "below", "inputs", "keep_codes")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    several = functools.partial(add, nargs="+", action="extend")
    add("log", nargs="+", help="CSV, TSV, Parquet, JSON Lines or xlsx files, or - for standard input")
    several("--target", dest="targets", metavar="COLUMN", help="what to predict (default: every numeric column)")
    several(
        "--horizon", dest="horizons", metavar="H",
        help="the discounted mean over about H rows, or a time such as 15min (default without --ahead: 4 16 64)",
    )  # fmt: skip
    several("--ahead", metavar="LEAD", help="the value exactly so many rows ahead, or a time such as 6h")
    several("--quantiles", type=float, metavar="Q", help="bands for each prediction, such as 0.1 0.9")
    several("--above", metavar="COLUMN=LEVEL", help="the chance of rising above a level within each lead")
    several("--below", metavar="COLUMN=LEVEL", help="the chance of falling below a level within each lead")
    several("--inputs", nargs="*", metavar="COLUMN", help="what it may look at besides the target itself")
    add("--keep-codes", action="store_const", const=True, help="take a stray -999 or 99.0 as a value, not as missing")
    add(
        "--out",
        type=Path,
        metavar="FILE",
        help="a .csv or .parquet file for the predictions (default: standard output)",
    )
    add("--report", type=Path, metavar="FILE.html", help="write a page of the latest forecasts, errors and flaws")
    add("--state", type=Path, metavar="FILE", help="carry on from this file if it exists, save to it, and add to --out")
    add("--frozen", action="store_true", help="predict from --state without learning or saving")

    reading_flags.configure(parser)


def run(args: argparse.Namespace) -> None:
    from tdlambda.forecast import paths, running, starting

    out = None if str(args.out) == "-" else args.out
    settings = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    paths.check_paths(args.log, out, args.report, args.state)
    with paths.locked(None if args.frozen else args.state):
        forecaster = starting.starting_forecaster(args.state, args.frozen, settings)
        summary = running.run(
            forecaster, args.log, reading_flags.options(args), out=out, report=args.report, state=args.state,
            frozen=args.frozen,
        )  # fmt: skip
    print(summary, file=sys.stdout if out else sys.stderr)
