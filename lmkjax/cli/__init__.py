"""The command line: arguments in, one library call, output out."""

import sys
from collections.abc import Sequence

from lmkjax.cli.arguments import parser
from lmkjax.cli.commands import COMMANDS
from lmkjax.cli.process import cache_compilations, collect_seldom, keep_freed_memory, log_to_stderr
from lmkjax.errors import LmkjaxError


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns the exit status."""
    arguments = vars(parser().parse_args(argv))
    command = COMMANDS[arguments.pop("command")]
    cluster = [arguments.pop(key, None) for key in ("coordinator", "processes", "process_id")]
    keep_freed_memory()
    collect_seldom()
    cache_compilations()
    try:
        with log_to_stderr():
            if arguments.pop("distributed", False) or cluster != [None] * 3:
                from lmkjax import hosts

                hosts.join(*cluster)
            command(**arguments)
    except (LmkjaxError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The same command carries a run on.", file=sys.stderr)
        return 130
    return 0
