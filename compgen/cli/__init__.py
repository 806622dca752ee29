"""The command line: thin commands over the Python interface."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

import compgen
from compgen.cli import data, models, studies
from generator.common.errors import DataWarning, InputError, describe_os_error

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

_COMMANDS: dict[str, Callable[..., None]] = {
    "list": studies.list_studies,
    "init": studies.init,
    "check": studies.check,
    "run": studies.run,
    "score": studies.score,
    "status": studies.status,
    "report": studies.report,
    "bundle": studies.bundle,
    "generate": data.generate,
    "verify": data.verify,
    "audit": data.audit,
    "show": data.show,
    "export": data.export,
    "eval": models.evaluate,
    "predict": models.predict,
    "analyze": models.analyze,
    "import": models.import_checkpoint,
}
for _name, _command in _COMMANDS.items():
    # A problem such as -3+4 is not an option.
    app.command(_name, context_settings={"ignore_unknown_options": _name in ("show", "predict")})(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"compgen {compgen.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Do small sequence models learn arithmetic, or only memorise it? Start with: run quick"""


class _Signalled(BaseException):
    """Not a KeyboardInterrupt, which typer would swallow."""


def _raise_signalled(number: int, _frame: Any) -> NoReturn:
    raise _Signalled(number)


def _show_warning(message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: Any) -> None:
    """Ours are for the user, and so come without a place in the code."""
    if issubclass(category, DataWarning):
        print(f"Warning: {message}", file=sys.stderr)
    else:
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))


def main() -> NoReturn:
    gc.set_threshold(100_000)  # rows and imports make millions of objects, and searching them for cycles finds none
    atexit.register(gc.freeze)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _raise_signalled)
    warnings.showwarning = _show_warning  # type: ignore[assignment]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="cgen" if os.path.basename(sys.argv[0]).startswith("cgen") else "python -m compgen")
    except InputError as error:
        _leave(f"Error: {error}", 2)
    except OSError as error:
        is_bad_path = isinstance(
            error, FileNotFoundError | FileExistsError | NotADirectoryError | IsADirectoryError | PermissionError
        )
        _leave(f"Error: {describe_os_error(error)}", 2 if is_bad_path else 1)
    except _Signalled as stop:
        _leave("Stopped.", 128 + stop.args[0])
    sys.exit(0)


def _leave(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
