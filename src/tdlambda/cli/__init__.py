"""The command line. A command's module has `configure(parser)` and `run(args)`, and imports its work in `run`."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from tdlambda import __version__
from tdlambda.cli import listing, predict, reproduce, sweep, train

_COMMANDS = {"reproduce": reproduce, "train": train, "sweep": sweep, "predict": predict, "list": listing}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tdlambda", description="Learning with eligibility traces.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    args = parser.parse_args(argv)

    from tdlambda.core.errors import CompileError, DivergenceError

    warnings.formatwarning = lambda message, *where, **line: f"tdlambda: warning: {message}\n"
    try:
        return _COMMANDS[args.command].run(args) or 0
    except BrokenPipeError:  # as after `| head`; without this, Python would complain while it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, TypeError, OSError, ImportError, MemoryError, OverflowError, DivergenceError) as error:
        # Only a compiler's message needs its lines, to point at the user's code.
        message = str(error) if isinstance(error, CompileError) else " ".join(str(error).splitlines())
        cause = "out of memory. " * isinstance(error, MemoryError)
        print(f"tdlambda: error: {cause}{message}".rstrip(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("tdlambda: interrupted", file=sys.stderr)
        return 130
