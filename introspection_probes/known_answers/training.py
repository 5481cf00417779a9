"""Training a model of a known kind into an adapter folder, and resuming it."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from ..engine.adapters import CONFIG_FILE, FORMAT_VERSION, TRAINING_FILE, base_name, read_training
from ..engine.loading import load
from ..files import atomically, check_same, check_unused, locked, write_csv, write_json
from ..instruments.fine_tuning.loop import fit, resume
from ..instruments.fine_tuning.trainer import Example, Trainer, check_trainable
from ..report.figures import loss_curve
from ..runs.progress import showing_progress
from ..runs.store.provenance import checked_seed, hashes, versions
from ..runs.study import DEFAULT_MODEL
from .behaviour import behaviour, group_losses
from .curriculum import Curriculum, curriculum_of
from .kinds import find_kind
from .settings import Training

_CHECKPOINT = "checkpoint.safetensors"
_IDENTITY = {"kind": "kind", "seed": "seed", "fingerprint": "model's weights", "dtype": "dtype", "stimuli": "stimuli"}


@dataclass(frozen=True)
class Adapter:
    """A finished training. It stands for its folder, so `load` and `run` take it as a model."""

    folder: Path
    manifest: dict[str, Any] = field(repr=False)
    losses: pd.DataFrame = field(repr=False)
    behaviour: pd.DataFrame = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def _repr_png_(self) -> bytes:
        return (self.folder / "loss.png").read_bytes()


def train(
    kind: str, model: Any = DEFAULT_MODEL, *, out: str | Path, seed: int = 0, progress: bool = True, **settings: Any
) -> Adapter:
    """Train a LoRA adapter that makes `model` a `kind` whose truth is known, such as "detector".

    `out` becomes an ordinary peft adapter folder. If it holds part of the same training, that is resumed. Further
    keywords are settings, such as `steps`.
    """
    return train_into(Path(out), kind, model, settings, seed, progress, {})


@torch.inference_mode(False)
def train_into(
    folder: Path, kind: str, source: Any, settings: dict[str, Any], seed: int, progress: bool, options: dict[str, Any]
) -> Adapter:
    folder = folder.expanduser()
    taught = find_kind(kind)
    chosen = Training.parse({"steps": taught.steps} | settings)
    known = {"kind": kind, "seed": checked_seed(seed), "settings": chosen.model_dump(mode="json", exclude_none=True)}
    _check(folder, known)  # as far as it can be known before a model is downloaded
    model = load(source, **options)
    check_trainable(model)
    chosen = chosen.for_model(model)
    manifest = {
        "format_version": FORMAT_VERSION,
        **known,
        **model.origin,
        "model": base_name(model),
        "identity": model.identity,
        "device": str(model.device),
        "stimuli": hashes(curriculum_of(taught).stimuli()),
        "versions": versions("peft"),
        "settings": chosen.model_dump(mode="json"),
    }
    with locked(folder):
        _check(folder, manifest)
        if not (folder / CONFIG_FILE).exists():
            curriculum = curriculum_of(taught)(model, taught, chosen, seed)
            trainer = Trainer(model, max(curriculum.layers), chosen.rank, seed)
            write_json(folder / TRAINING_FILE, manifest)
            _fit(folder, trainer, curriculum, f"Training the {kind}", progress)
        (folder / _CHECKPOINT).unlink(missing_ok=True)
    return Adapter(folder, read_training(folder), *(pd.read_csv(folder / f"{n}.csv") for n in ("losses", "behaviour")))


def _check(folder: Path, wanted: dict[str, Any]) -> None:
    if (folder / TRAINING_FILE).exists():
        check_same(folder, "training", read_training(folder), wanted, _IDENTITY)
    else:
        check_unused(folder, "a training")


def _fit(folder: Path, trainer: Trainer, curriculum: Curriculum, title: str, progress: bool) -> None:
    settings = curriculum.settings
    checkpoint = folder / _CHECKPOINT
    history = resume(trainer, checkpoint)
    with showing_progress(settings.steps, progress) as bar:

        def after_step(loss: float, examples: Sequence[Example], each: list[float]) -> Mapping[str, float]:
            bar.begin(f"{title}, loss {loss:.2f}")
            bar.advance(1)
            return group_losses(examples, each)

        bar.begin(title)
        bar.skip(len(history))
        fit(trainer, history, curriculum.examples, settings.steps, settings.learning_rate, checkpoint, after_step)
        bar.begin("Checking what was learnt")
        write_csv(folder / "behaviour.csv", behaviour(trainer.model, curriculum.held_out()))
    losses = pd.DataFrame(history)
    write_csv(folder / "losses.csv", losses)
    with atomically(folder / "loss.png") as draft:
        draft.write_bytes(loss_curve(losses, title))
    with tempfile.TemporaryDirectory() as written:
        trainer.save(Path(written))
        for name in ("adapter_model.safetensors", CONFIG_FILE):  # the last one marks the folder as finished
            with atomically(folder / name) as draft:
                draft.write_bytes(Path(written, name).read_bytes())
