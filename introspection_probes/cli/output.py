"""What the commands print."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ..errors import InputError
from ..escapes import escaped

if TYPE_CHECKING:
    from ..audits.verdicts import Audit
    from ..comparison import Comparison
    from ..runs.finished import Run


def say(text: object, err: bool = False) -> None:
    """Print a text, which may hold a user's or a model's, with its escape codes made harmless."""
    typer.echo(escaped(str(text)), err=err)


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escaped(super().format(record))


def _say_traceback(*exception: Any) -> None:
    say("".join(traceback.format_exception(*exception)).rstrip(), err=True)


@contextmanager
def plain_errors(interrupted: str = "Stopped.") -> Iterator[None]:
    """A mistake of the user's, or a refusal by the system, ends in its message rather than a traceback."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # Warnings and unforeseen errors can quote a user's text too.
    sys.excepthook = _say_traceback
    if logging.lastResort:
        logging.lastResort.setFormatter(_EscapingFormatter())
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        say(f"Error: {str(error) or 'The machine is out of memory.'}", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        say(interrupted, err=True)
        raise typer.Exit(130) from None


def show_run(finished: "Run") -> None:
    from rich.console import Console

    from ..report.terminal import exhibit_table, findings_table, models_named, printable

    console = Console()
    manifest = finished.manifest
    say(f"{manifest['experiment']} on {models_named(manifest)}, {finished.trials['prompt'].count():,} trials")
    console.print(printable(finished.exhibits.setting))
    for table in finished.exhibits.tables():
        if table.in_terminal and len(table.rows):
            console.print("", exhibit_table(table), sep="\n")
    console.print(findings_table(finished.findings))
    say(f"\nReport: {finished.folder / 'report.html'}")


def show_audit(finished: "Audit") -> None:
    from rich.console import Console

    from ..report.terminal import audit_table, printable

    Console().print(audit_table(finished.claims))
    for name, reason in finished.failures.items():
        Console(soft_wrap=True).print(printable(f"{name} did not run. {reason}"))
    say(f"Report: {finished.folder / 'report.html'}")


def show_comparison(comparison: "Comparison", page: Path) -> None:
    from rich.console import Console

    from ..report.terminal import comparison_table

    columns = comparison.columns
    rows = {key: [each.findings.get(key, [None])[0] for each in columns] for key in comparison.claims}
    Console().print(comparison_table([each.label for each in columns], rows))
    say(f"Side by side: {page}")
