"""Progress with the time left: a bar on a terminal or in a notebook, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import rich.progress
from rich.console import Console

from ..backends.interface import Progress
from ..escapes import escaped

_SECONDS_BETWEEN_LINES = 15


class ProgressBar(Progress):
    def __init__(self, bar: rich.progress.Progress, total: float) -> None:
        self._bar = bar
        self._total = total
        self._task = bar.add_task("", total=total, left="")
        self._skipped = self._worked = 0.0
        self._title = ""
        self._started = self._last_line = time.monotonic()

    def begin(self, title: str) -> None:
        self._title = escaped(title)
        self._show()

    def skip(self, effort: float) -> None:
        """Work that was found stored says nothing about the speed."""
        self._skipped += effort
        self._show()

    def advance(self, effort: float) -> None:
        self._worked += effort
        self._show()

    def _show(self) -> None:
        now = time.monotonic()
        done = self._skipped + self._worked
        seconds = (now - self._started) * max(self._total - done, 0) / self._worked if self._worked else None
        left = "" if seconds is None else f"{timedelta(seconds=round(seconds))} left"
        self._bar.update(self._task, description=self._title, completed=done, left=left)
        console = self._bar.console
        if not (console.is_terminal or console.is_jupyter) and left and now > self._last_line + _SECONDS_BETWEEN_LINES:
            self._last_line = now
            console.print(f"{self._title}: {done / self._total:.0%} of the run, {left}", markup=False)


@contextmanager
def showing_progress(total: float, shown: bool) -> Iterator[ProgressBar]:
    columns = (
        rich.progress.TextColumn("{task.description:<28}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        "{task.fields[left]}",
    )
    console = Console(stderr=True, quiet=not shown)
    with rich.progress.Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not shown
    ) as bar:
        yield ProgressBar(bar, total)
