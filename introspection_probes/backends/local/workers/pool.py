"""Those who run a step's trials: this process alone, or with workers on Ray."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from .... import __version__
from ....engine.model import Model
from ....engine.patches import has_patched_library
from ....errors import InputError
from ....trials.requests import Item, Request
from ...interface import Piece
from ..answers import answer
from ..models import Subject
from .cluster import check_reachable, connected, share_of_cluster
from .shares import next_piece, shares
from .worker import Worker

MOST_WORKERS = 1024
_MOST_DEATHS = 3  # of one worker after another in the same place, with no piece finished in between
_PATIENCE = 60  # seconds
_LOG = logging.getLogger(__name__)


@dataclass
class _Slot:
    """A place for a worker. `tasks` are its pieces; loading a model is an empty one."""

    number: int
    actor: Any = None
    holds: dict[str, Any] | None = None
    tasks: dict[Any, range] = field(default_factory=dict)
    deaths: int = 0


class WorkerPool(ExitStack):
    """Use it in a `with` block. On this machine, this process is one of the workers. Ray starts when it is needed."""

    def __init__(self, workers: int = 1, address: str | None = None) -> None:
        super().__init__()
        if type(workers) is not int or not 1 <= workers <= MOST_WORKERS:
            raise InputError(f"The number of workers is a whole number from 1 to {MOST_WORKERS}, not {workers!r}.")
        self._workers = workers
        self._address = address
        self._slots = [_Slot(number) for number in range(0 if address else 1, workers)]
        self._threads = max(torch.get_num_threads() // workers, 1)
        self._started = False
        if self._slots and not find_spec("ray"):
            raise InputError("Workers need Ray. Install this package with its extra: pip install '.[ray]'")
        if address:
            check_reachable(address)

    def speedup(self, model: Model) -> int:
        """Workers on one machine's processors only share what a single one would use."""
        gpus = torch.cuda.device_count() if model.device.type == "cuda" else 1
        return self._workers if self._address else min(self._workers, gpus)

    def read(
        self, subject: Subject, model: Model, request: Request, items: list[Item], prompts: Sequence[str]
    ) -> Iterator[Piece]:
        """The read-outs of items that are sorted by prompt, a piece at a time, in any order."""
        # A model that the run has trained lives in the run's folder, which a worker may not see.
        # Nor can a worker know what an experiment has done to its model since it was loaded, or the user to a library.
        as_loaded = subject.role != "trained" and model.identity == subject.about["identity"]
        if items and self._slots and as_loaded and not has_patched_library(model.module):
            try:
                yield from self._share(subject, model, request, items, shares(prompts, self._workers, request.piece))
            except BaseException:
                self._stop_workers()  # or the next step would get this one's read-outs
                raise
        else:
            for piece in shares(prompts, 1, request.piece)[0]:
                yield piece, answer(request, model, items[piece.start : piece.stop])

    def _share(
        self, subject: Subject, model: Model, request: Request, items: list[Item], queues: list[deque[range]]
    ) -> Iterator[Piece]:
        import ray

        if not self._started:
            self.enter_context(connected(self._address))
            self.callback(self._stop_workers)
            self._started = True
        while any(queues) or any(any(slot.tasks.values()) for slot in self._slots):
            for slot in self._slots:
                for piece in self._due(slot, subject, queues):
                    slot.tasks[slot.actor.read.remote(request, items[piece.start : piece.stop])] = piece
            own = None if self._address else next_piece(queues[0], queues)
            if own:
                with _threads(self._threads):
                    results = answer(request, model, items[own.start : own.stop])
                yield own, results
            tasks = {task: slot for slot in self._slots for task in slot.tasks}
            ready, _ = ray.wait(list(tasks), num_returns=len(tasks) if own else 1, timeout=0 if own else _PATIENCE)
            if not ready and not own and not any(any(slot.tasks.values()) for slot in self._slots):
                _LOG.warning("No worker is ready yet. They are loading the model, or waiting for room on the cluster.")
            for task in ready:
                yield from self._outcome(tasks[task], task, queues)

    def _due(self, slot: _Slot, subject: Subject, queues: list[deque[range]]) -> Iterator[range]:
        """A worker gets no piece until it holds the model, so nobody waits for one that is slow to start."""
        own = queues[slot.number]
        if slot.holds != subject.about and not slot.tasks:
            slot.actor = slot.actor or self._start_worker(slot.number)
            slot.holds = subject.about
            slot.tasks = {slot.actor.load.remote(subject): range(0)}
        if slot.holds == subject.about and all(slot.tasks.values()):
            if not slot.tasks and (piece := next_piece(own, queues)):
                yield piece
            if len(slot.tasks) == 1 and own:  # to go on with while this process is busy
                yield own.popleft()

    def _outcome(self, slot: _Slot, task: Any, queues: list[deque[range]]) -> Iterator[Piece]:
        import ray

        if task not in slot.tasks:  # it went with its worker
            return
        try:
            results = ray.get(task)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            queues[slot.number].extendleft(piece for piece in slot.tasks.values() if piece)
            ray.kill(slot.actor)
            slot.actor = slot.holds = None
            slot.tasks = {}
            slot.deaths += 1
            if slot.deaths > _MOST_DEATHS:
                # Where a worker could not start, the cause is at the end of its traceback.
                cause = str(error).strip().splitlines()[-1 if getattr(error, "actor_init_failed", False) else 0]
                raise InputError(
                    f"A worker died {_MOST_DEATHS + 1} times in a row ({cause[:200]}). "
                    "Each needs this package installed, and memory for its own copy of the model."
                ) from error
            _LOG.warning("A worker died, and is being replaced.")
        else:
            if piece := slot.tasks.pop(task):
                slot.deaths = 0
                yield piece, results

    def _start_worker(self, number: int) -> Any:
        import ray

        if self._address:
            needs = share_of_cluster(self._workers)
            gpu = None
            threads = max(needs["num_cpus"], 1)
        else:
            needs = {"num_cpus": 0}
            threads = self._threads
            gpu = number % torch.cuda.device_count() if torch.cuda.is_available() else None
        return ray.remote(Worker).options(**needs).remote(__version__, str(Path.cwd()), threads, gpu)

    def _stop_workers(self) -> None:
        import ray

        for slot in self._slots:
            if slot.actor:
                ray.kill(slot.actor)
        self._slots = [_Slot(slot.number) for slot in self._slots]


@contextmanager
def _threads(count: int) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(usual)
