"""The entry point: run a command, and turn what goes wrong into one line and an exit code."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .arguments import parser

FAILED, SKIPPED, INTERRUPTED, PIPE_CLOSED = 1, 3, 130, 141


def printable(text: str) -> str:
    """With control characters spelt out, so that a name cannot steer the terminal or break the line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(str(error) or "out of memory")


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        module, function = options.run.split(".")
        return getattr(import_module(f".{module}", __package__), function)(options) or 0
    except KeyboardInterrupt:
        print("fasteig: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return PIPE_CLOSED
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        print(f"fasteig: error: {describe(error)}", file=sys.stderr)
        return FAILED
