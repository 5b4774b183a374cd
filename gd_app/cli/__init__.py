"""The command line. It imports neither Streamlit nor plotly until it starts the app."""

import gc
import sys
from collections.abc import Sequence

import gd_app.blas_threads  # noqa: F401

EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line with `argv` (default: `sys.argv[1:]`) and return the exit status.

    Garbage collection is disabled during imports, which take most of a command's time and create little
    garbage.
    """
    try:
        gc.disable()
        from gd_app.cli import command

        if argv is None:
            gc.freeze()
        gc.enable()
        return command.main(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
