"""Each injection experiment's own held-out trials, against batched hooks; and how much of a run is not the model."""

import tempfile
import time
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import torch
from harness import OURS, at_best_size, fresh_module, on_default_kernel, race
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

import introspection_probes as ip
from introspection_probes.backends.local.models import ModelPool, Subject
from introspection_probes.design.injection.settings import injection_layers
from introspection_probes.engine.capture import capture_at, reading_rows
from introspection_probes.engine.readouts import answer_rows, own_answers
from introspection_probes.engine.stack import Stack
from introspection_probes.experiments import find
from introspection_probes.runs.runner import dry_run_of

EXPERIMENTS = ("thought-vs-text", "prefill-ownership", "intentional-control", "localisation", "strength-comparison")


def one_passage(model: Any, name: str) -> tuple[list[Any], int]:
    """All held-out trials on one of the default run's passages, at the middle of the grid, and that layer."""
    experiment = find(name)
    layer = model.n_layers // 2 if name == "intentional-control" else injection_layers(model, None, depths=[0.47])[0]
    with ModelPool([Subject(model.name, "first", lambda: model)]) as models:
        settings = experiment.settings.parse({"layers": [layer]}).for_model(model)
        dry_run = dry_run_of(experiment, settings, models, seed=0)
        dry_run.check()
    items = [item for _, step in dry_run.steps if step.title == "Testing with all controls" for item in step.items]
    first = next(item.labels["context"] for item in items if item.labels["context"]).split(".")[0]
    return [item for item in items if (item.labels["context"] or "").startswith(first)], model.n_layers // 2


def with_hooks(module: Any, rows: list[Any], top: int, size: int) -> list[Tensor]:
    """Each row's states at the positions that are read. Rows come tokenised, and are sorted and padded on the right."""
    states: list[Any] = [None] * len(rows)
    for some in torch.tensor([len(row.tokens) for row in rows]).argsort().split(size):
        batch, edits = [rows[number] for number in some], defaultdict(list)
        for place, row in enumerate(batch):
            for edit in row.edits:
                edits[edit.layer].append((place, edit, range(len(row.tokens))[edit.start : edit.stop]))
        hidden = module.model.embed_tokens(
            pad_sequence([torch.tensor(row.tokens) for row in batch], True).to(module.device)
        )
        rotary = module.model.rotary_emb(hidden, torch.arange(hidden.shape[1], device=module.device)[None])
        for layer, block in enumerate(module.model.layers[: top + 1]):
            hidden = block(hidden, position_embeddings=rotary)
            for place, edit, positions in edits[layer]:
                hidden[place, positions] = edit.apply(edit.sites[0], hidden[place, positions], positions)
        for place, (number, row) in enumerate(zip(some, batch, strict=True)):
            states[number] = hidden[place, row.read]
    return states


def scored_with_hooks(module: Any, rows: list[Any], picks: list[Any], count: int, size: int) -> Tensor:
    states, totals = with_hooks(module, rows, len(module.model.layers), size), torch.zeros(count)
    for start in range(0, len(rows), size):
        some = states[start : start + size]
        tables = module.lm_head(module.model.norm(torch.cat(some))).log_softmax(-1).split(list(map(len, some)))
        for table, own in zip(tables, picks[start : start + size], strict=True):
            place, token, total = np.array(own).T
            totals.index_add_(0, torch.from_numpy(total), table[place, token].cpu())
    return totals


def means_with_hooks(module: Any, rows: list[Any], layer: int, size: int) -> Tensor:
    return torch.stack([states.mean(dim=0) for states in with_hooks(module, rows, layer, size)])[:, None]


def share_outside_the_model(model: Any, name: str) -> tuple[float, float]:
    """A default run's seconds, and the share of them that is spent outside the model's forward."""
    inside, run = [0.0], Stack.run

    def timed(*args: Any, **kwargs: Any) -> Any:
        started = time.perf_counter()
        result = run(*args, **kwargs)
        inside[0] += time.perf_counter() - started
        return result

    Stack.run = timed
    try:
        with tempfile.TemporaryDirectory() as out:
            started = time.perf_counter()
            ip.run(name, model, out=out, progress=False)
            seconds = time.perf_counter() - started
    finally:
        Stack.run = run
    return seconds, 1 - inside[0] / seconds


def main(model: Any, rounds: int) -> None:
    module = fresh_module(model)
    for name in EXPERIMENTS:
        items, layer = one_passage(model, name)
        trials, answers = (
            [item.trial for item in items],
            [[s for f in item.answers.values() for s in f] for item in items],
        )
        with model.reuse():
            if name == "intentional-control":
                ours = partial(capture_at, model, trials, [layer], [item.at for item in items])
                theirs = partial(
                    means_with_hooks,
                    module,
                    reading_rows(model, [item.trial for item in items], [item.at for item in items]),
                    layer,
                )
            else:
                ours = partial(own_answers, model, trials, answers)
                theirs = partial(
                    scored_with_hooks, module, *answer_rows(model, trials, answers), sum(map(len, answers))
                )
        contenders = {OURS: ours, "ours, on torch's default kernel": on_default_kernel(ours)}
        race(
            f"{name}, {len(items)} trials",
            len(items),
            contenders | {"batched hooks": at_best_size(theirs, (8, 32))},
            rounds,
        )
    print("\n| default run | seconds | share outside the model's forward |\n|---|--:|--:|")
    for name in (*EXPERIMENTS, "injected-thoughts"):
        print("| {} | {:.0f} | {:.0%} |".format(name, *share_outside_the_model(model, name)), flush=True)
