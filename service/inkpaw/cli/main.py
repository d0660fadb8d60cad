"""Running a command: its logging, its signals, and one line for each failure that a user can cure."""

import logging
import os
import signal
import sys

from inkpaw.cli.grammar import parser
from inkpaw.errors import InkpawError
from inkpaw.machine import claim_process

KILLED_BY = 128  # a shell adds the signal's number to this for the exit status


def main() -> None:
    arguments = parser().parse_args()
    logging.basicConfig(format="%(message)s")
    for package in ("inkpaw", "inkpaw_training"):
        logging.getLogger(package).setLevel(logging.INFO)
    for handler in logging.getLogger().handlers:
        handler.addFilter(_is_not_from_dask)
    claim_process()
    # As an exception, so that drafts are deleted and worker processes are ended.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(KILLED_BY + number))
    try:
        from inkpaw.cli import commands

        sys.exit(getattr(commands, arguments.command)(arguments))
    except BrokenPipeError:  # as after `| head`; the flush at exit must not fail too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(KILLED_BY + signal.SIGPIPE)
    except InkpawError as error:
        sys.exit(f"inkpaw: {error}")
    except OSError as error:
        sys.exit(f"inkpaw: {error.filename}: {error.strerror}." if error.filename else f"inkpaw: {error}")
    except KeyboardInterrupt:
        sys.exit(KILLED_BY + signal.SIGINT)


def _is_not_from_dask(record: logging.LogRecord) -> bool:
    """A lost cluster makes many of its loggers print tracebacks, for what we report in one line."""
    return record.name.partition(".")[0] not in ("distributed", "tornado")
