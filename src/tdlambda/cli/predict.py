"""Predict where the signals of a log are heading, learning as the rows come."""

import argparse
import sys
from pathlib import Path

from tdlambda.cli import reading_flags


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", nargs="+", help="CSV, TSV or Parquet files in time order, or - for standard input")
    add(
        "--target", nargs="+", action="extend", metavar="COLUMN", help="what to predict (default: every numeric column)"
    )
    add("--horizon", nargs="+", action="extend", metavar="H", help="rows, or a time such as 15min (default: 4 16 64)")
    add("--inputs", nargs="*", action="extend", metavar="COLUMN", help="what it may look at besides the target itself")
    add("--out", type=Path, metavar="FILE.csv", help="where to write the predictions (default: standard output)")
    add("--report", type=Path, metavar="FILE.html", help="write a page of predictions against outcomes")
    add("--state", type=Path, metavar="FILE", help="carry on from this file if it exists, and save to it")
    add("--frozen", action="store_true", help="predict from --state without learning or saving")

    reading_flags.configure(parser)


def run(args: argparse.Namespace) -> None:
    from tdlambda.forecast import running, starting

    out = None if str(args.out) == "-" else args.out
    forecaster = starting.starting_forecaster(args.state, args.frozen, args.target, args.horizon, args.inputs)
    reading = reading_flags.options(args)
    summary = running.run(
        forecaster, args.log, reading, out=out, report=args.report, state=args.state, frozen=args.frozen
    )
    print(summary, file=sys.stdout if out else sys.stderr)
