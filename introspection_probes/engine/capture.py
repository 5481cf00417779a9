"""Residual-stream activations of trials: in memory, or streamed to a folder."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from xxhash import xxh3_64_intdigest

from .. import alike
from ..errors import InputError
from ..files import digest
from ..listing import listed
from ..trials.prompts import Chat, Span
from ..trials.trial import Trial, Trials, as_trials
from .binding import Binder, Bound, CodeHashes
from .memory import shrinking
from .model import Model
from .rows import Edit, Row, has_hook
from .shards import Activations, ShardFolder

Place = str | Span
_SHARD_BYTES = 64 * 2**20
_SHARD_TRIALS = 1024
_SKETCH_WIDTH = 64


def capture(
    model: Model,
    trials: Trials,
    layers: Iterable[int] | int | None = None,
    at: Place | Sequence[Place] = "last",
    *,
    out: str | Path | None = None,
    grad: bool = False,
) -> Any:
    """Float32 residual-stream activations, `[trial, layer, d_model]`, after that layer's interventions.

    `at` is "last", "mean" over all tokens, a span (its words, or a `Span`) to average over, or a list with a span for
    each trial. With "all" the result is a list, of `[token, layer, d_model]` for each trial.

    With `out`, they are streamed to that folder and the result is an `Activations`. The same call again computes only
    what the folder lacks.
    """
    prompts = as_trials(trials)
    chosen = model.layers(layers)
    if out is not None:
        if grad:
            raise InputError("Gradients do not survive on disk. Give either out= or grad=True.")
        with model.in_use():
            return Capture(model, prompts, chosen, at).store(Path(out).expanduser())
    with model.executing(grad):
        job = Capture(model, prompts, chosen, at)
        return job.in_memory(grad)


def capture_at(model: Model, trials: list[Trial], layers: list[int], places: Sequence[Place]) -> Tensor:
    """The bare activations of trials that are each read at their own place."""
    with model.in_use():
        return read_states(model, reading_rows(model, trials, places), layers)


class Capture:
    """Checked trials and where to read them."""

    def __init__(self, model: Model, trials: list[Trial], layers: list[int], at: Place | Sequence[Place]) -> None:
        places = listed(at, "spans") if isinstance(at, Iterable) and not isinstance(at, str) else [at] * len(trials)
        if len(places) != len(trials):
            raise InputError(f"`at` lists {len(places)} spans, but there are {len(trials)} trials.")
        self.model = model
        self.layers = layers
        self.each_token = isinstance(at, str) and at == "all"
        self._texts = [" ".join(map(str, _parts(trial))) for trial in trials]
        with model.in_use():
            self.rows = reading_rows(model, trials, ["mean"] * len(trials) if self.each_token else places)
            shared = places[0] if len(set(places)) == 1 else None
            self._alike = _alike(trials, places, self.rows)
            # Plain values only, so that a tensor that carries it still opens with torch.load.
            self.origin: dict[str, Any] = model.origin | {
                "layers": layers,
                "at": asdict(shared) if isinstance(shared, Span) else shared,
                "chat": bool(trials) and all(isinstance(trial.prompt, Chat) for trial in trials),
            }
        self.counts = [len(row.read) if self.each_token else 1 for row in self.rows]

    def in_memory(self, grad: bool = False) -> Any:
        states = read_states(self.model, self.rows, self.layers, self.each_token, grad)
        embeddings = input_embeddings(self.model, self.rows, self.each_token)
        if not self.each_token:
            vars(states).update(texts=self._texts)
            return self._labelled(states, embeddings, self._alike)
        hashes = self._alike.repeat_interleave(torch.tensor(self.counts, dtype=torch.long))
        return list(map(self._labelled, *(each.split(self.counts) for each in (states, embeddings, hashes))))

    def _labelled(self, states: Tensor, embeddings: Tensor, hashes: Tensor) -> Tensor:
        vars(states).update(origin=self.origin, embeddings=embeddings, alike=hashes)
        return states

    @cached_property
    def description(self) -> dict[str, Any]:
        """What a folder records of this capture."""
        content = blake2b(digest_size=12)
        plan = blake2b(digest_size=12)
        functions = CodeHashes()
        for row in self.rows:
            content.update(Bound(row.tokens, row.edits).digest() + repr(row.read).encode())
            plan.update(row.tokens.tobytes() + repr([row.read, *map(_without_vector, row.edits)]).encode())
        changes = [edit.intervention for row in self.rows for edit in row.edits]
        code = list(map(functions.of, changes))
        return {
            "origin": self.origin,
            "identity": self.model.identity,
            "code": digest(code),
            "content": content.hexdigest(),
            "plan": plan.hexdigest(),
            "sketch": _sketch([each.given for each in changes if each.given is not None]),
            "trials": len(self.rows),
        }

    def store(self, path: Path, advance: Callable[[int], None] = lambda trials: None) -> Activations:
        """Write the shards that the folder lacks. `advance` hears how many trials each one held."""
        if not self.rows:
            raise InputError("No trials were given to capture.")
        folder = ShardFolder(path)
        held = folder.layers_held() or []
        layers = held if set(held) >= set(self.layers) else self.layers
        shards = list(self._shards(layers))
        with self.model.in_use(), folder.claimed(self.description | {"shards": len(shards)}, layers):
            for number in folder.missing():
                folder.write(number, self._shard(shards[number], layers))
                advance(len(shards[number]))
        return Activations(folder, self.layers)

    def _shard(self, trials: list[int], layers: list[int]) -> dict[str, Tensor]:
        rows = [self.rows[trial] for trial in trials]
        states = read_states(self.model, rows, layers, self.each_token)
        tensors = {f"layer.{layer}": states[:, column].clone() for column, layer in enumerate(layers)}
        tensors["trial"] = torch.tensor(trials).repeat_interleave(torch.tensor([self.counts[n] for n in trials]))
        tensors["embeddings"] = input_embeddings(self.model, rows, self.each_token)
        tensors["alike"] = self._alike[tensors["trial"]]
        return tensors

    def _shards(self, layers: list[int]) -> Iterator[list[int]]:
        """Trial numbers, in an order that keeps shared prefixes in one shard."""
        room = _SHARD_BYTES // (4 * self.model.d_model * (len(layers) + 2))
        shard: list[int] = []
        filled = 0
        for number in sorted(range(len(self.rows)), key=lambda n: self.rows[n].tokens):
            if shard and (filled + self.counts[number] > room or len(shard) == _SHARD_TRIALS):
                yield shard
                shard = []
                filled = 0
            shard.append(number)
            filled += self.counts[number]
        yield shard


def _without_vector(edit: Edit) -> tuple[Any, ...]:
    change = edit.intervention
    content = change.content if change.given is None else None
    return type(change).__name__, edit.layer, edit.start, edit.stop, change.dose, content


def _sketch(vectors: list[Tensor]) -> list[float]:
    """A few numbers that rounding moves only a little, and other vectors or another order of them a lot."""
    if not vectors:
        return []
    rng = np.random.default_rng(0)
    mixture = np.zeros(len(vectors[0]))
    for vector in vectors:
        mixture += rng.standard_normal() * vector.detach().numpy()
    return (rng.standard_normal((_SKETCH_WIDTH, len(mixture))) @ mixture).tolist()


def _parts(trial: Trial) -> list[Any]:
    """The prompt, or each of its messages. Token ids stay as they are."""
    prompt = trial.prompt
    return [content for _, content in prompt.messages] if isinstance(prompt, Chat) else [prompt]


def _alike(trials: list[Trial], places: Sequence[Place], rows: list[Row]) -> Tensor:
    """A hash of each trial, for probes: they must not be tested on a training text in another spelling."""
    functions = CodeHashes()
    hashes = []
    for trial, at, row in zip(trials, places, rows, strict=True):
        words = [alike.key(part) if isinstance(part, str) else part for part in (*_parts(trial), str(at))]
        changes = Bound(row.tokens, row.edits).describe(), [functions.of(edit.intervention) for edit in row.edits]
        hashes.append(xxh3_64_intdigest(ascii((words, changes)).encode()) >> 1)
    return torch.tensor(hashes, dtype=torch.long)


def reading_rows(model: Model, trials: list[Trial], places: Sequence[Place]) -> list[Row]:
    binder = Binder(model)
    rows = []
    for trial, at in zip(trials, places, strict=True):
        bound = binder.bind(trial)
        length = len(bound.tokens)
        if not isinstance(at, str | Span):
            raise InputError(f"`at` is 'last', 'mean', 'all', words of the prompt or a Span, not {at!r}.")
        if at in ("last", "mean"):
            read = range(length - 1 if at == "last" else 0, length)
        else:
            read = binder.prompter.locate(trial.prompt, Span(at) if isinstance(at, str) else at)
        if not read:
            raise InputError(f"{at} is a place between two tokens, so there is nothing to read. Leave out `before`.")
        row = Row(bound.tokens, bound.edits, read)
        # Later tokens change what is read only through a hook, or where the length sets the rotary frequencies.
        whole = model.stack.rotary_switches or has_hook(bound.edits)
        rows.append(row if whole else replace(row, tokens=bound.tokens[: read.stop]))
    return rows


@shrinking
def read_states(
    model: Model, rows: list[Row], layers: list[int], each_token: bool = False, grad: bool = False
) -> Tensor:
    """`[row, layer, d_model]` means over the positions read, or else every position's own state, row after row."""
    counts = torch.tensor([len(row.read) for row in rows], dtype=torch.long)
    starts = (counts.cumsum(0) - counts).tolist()
    with model.executing(grad) as layout:
        result = torch.empty(int(counts.sum()) if each_token else len(rows), len(layers), model.d_model)
        for batch in layout.run(rows, layers):
            owners = torch.repeat_interleave(counts[batch.rows])
            places = torch.tensor([starts[n] + step for n in batch.rows for step in range(len(rows[n].read))])
            for column, layer in enumerate(layers):
                states = model.finite(batch.fetch(layer, batch.states)).float()
                if each_token:
                    result[places, column] = states.cpu()
                else:
                    sums = states.new_zeros(len(batch.rows), model.d_model)
                    sums.index_add_(0, owners.to(states.device), states)
                    result[batch.rows, column] = sums.cpu() / counts[batch.rows, None]
        return result


def input_embeddings(model: Model, rows: list[Row], each_token: bool = False) -> Tensor:
    """What the text alone offers, `[row, 2, width]`: the mean embedding of the tokens so far, and of those read."""
    table = model.module.get_input_embeddings()
    parts = [torch.empty(0, 2, table.weight.shape[1])]
    with torch.no_grad():
        for row in rows:
            embedded = table(torch.tensor(row.tokens[: row.read.stop], device=model.device)).float().cpu()
            read = embedded[row.read.start :]
            if each_token:
                so_far = embedded.cumsum(dim=0) / torch.arange(1, len(embedded) + 1)[:, None]
                parts.append(torch.stack([so_far[row.read.start :], read], dim=1))
            else:
                parts.append(torch.stack([embedded.mean(dim=0), read.mean(dim=0)])[None])
    return torch.cat(parts)
