"""What the commands print."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..errors import InputError

if TYPE_CHECKING:
    from ..runs.audits.verdicts import Audit
    from ..runs.comparison import Comparison
    from ..runs.finished import Run


@contextmanager
def plain_errors(interrupted: str = "Stopped.") -> Iterator[None]:
    """A mistake of the user's, or a refusal by the system, ends in its message rather than a traceback."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        typer.echo(f"Error: {str(error) or 'The machine is out of memory.'}", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        typer.echo(interrupted, err=True)
        raise typer.Exit(130) from None


def show_run(finished: "Run") -> None:
    from rich.console import Console

    from ..report.terminal import exhibit_table, findings_table, models_named, printable

    console, manifest = Console(), finished.manifest
    typer.echo(f"{manifest['experiment']} on {models_named(manifest)}, {finished.trials['prompt'].count():,} trials")
    console.print(printable(finished.exhibits.setting))
    for table in finished.exhibits.tables():
        if table.in_terminal and len(table.rows):
            console.print("", exhibit_table(table), sep="\n")
    console.print(findings_table(finished.findings))
    typer.echo(f"\nReport: {finished.folder / 'report.html'}")


def show_audit(finished: "Audit") -> None:
    from rich.console import Console

    from ..report.terminal import audit_table, printable

    Console().print(audit_table(finished.claims))
    for name, reason in finished.failures.items():
        Console(soft_wrap=True).print(printable(f"{name} did not run. {reason}"))
    typer.echo(f"Report: {finished.folder / 'report.html'}")


def show_comparison(comparison: "Comparison", page: Path) -> None:
    from rich.console import Console

    from ..report.terminal import comparison_table

    columns = comparison.columns
    rows = {key: [each.findings.get(key, [None])[0] for each in columns] for key in comparison.claims}
    Console().print(comparison_table([each.label for each in columns], rows))
    typer.echo(f"Side by side: {page}")
