"""The `tagweave` command: a thin skin on `Project`."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from tagweave.cli.arguments import parse
from tagweave.errors import InputError, TagweaveError
from tagweave.progress import printable


def main() -> NoReturn:
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status: 0 done, 2 wrong usage or input, 1 anything else."""
    command, options = parse(arguments)
    try:
        from tagweave.cli.commands import run_command

        run_command(command, options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return _fail("Stopped. Run the same command again to resume.", 1)
    except (TagweaveError, OSError) as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"tagweave: {printable(message)}", file=sys.stderr)
    return status
