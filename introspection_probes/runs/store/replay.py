"""Stored trials, rebuilt so that they can be run again or patched."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ...backends.local.intervention_file import FILE, kept_vectors
from ...design.experiment import StoredPair
from ...engine.model import Model
from ...errors import InputError
from ...instruments.circuits.pairs import Pairs
from ...trials.interventions import AddNoise, Dropout, Inject, Intervention, ProjectOut, Replace, with_origin
from ...trials.trial import Trial


class Replay:
    def __init__(self, folder: Path, manifest: Mapping[str, Any], trials: pd.DataFrame) -> None:
        self._folder = folder
        self._manifest = manifest
        self._vectors = kept_vectors(folder)
        self._rows = trials[trials["prompt"].notna()].set_index("id")

    def trial(self, id_: str) -> Trial:
        if not isinstance(id_, str) or id_ not in self._rows.index:
            raise InputError(f"The run has no trial {id_!r}. Give a value of the column run.trials['id'].")
        row = self._rows.loc[id_]
        origin = next((each for each in self._manifest["others"] if each["model"] == row["model"]), self._manifest)
        prompt = row["prompt"] if row.get("token_ids") is None else row["token_ids"]
        return Trial(prompt, [self._intervention(entry, origin) for entry in json.loads(row["interventions"])])

    def _intervention(self, entry: dict[str, Any], origin: Mapping[str, Any]) -> Intervention:
        kind = entry["kind"]
        content = entry["content"]
        place = entry["layer"], entry["start"], entry["stop"]
        if kind == "AddNoise":
            return AddNoise(entry["dose"], *place, seed=int(content.removeprefix("seed ")))
        if kind == "Dropout":
            _, rate, _, seed = content.split()
            return Dropout(float(rate), *place, seed=int(seed))
        if kind not in ("Inject", "Replace", "ProjectOut"):
            raise InputError(f"The trial has a {kind} ({content}), which is code that no run can rebuild.")
        if content not in self._vectors:
            raise InputError(f"{self._folder / FILE} lacks this trial's vector. Give the run's command again.")
        vector = with_origin(self._vectors[content].clone(), origin, entry["layer"])
        if kind == "Inject":
            return Inject(vector, *place, dose=entry["dose"])
        return (Replace if kind == "Replace" else ProjectOut)(vector, *place)

    def pairs(self, model: Model, halves: Iterable[Iterable[list[StoredPair]]], count: int) -> Pairs:
        """`count` pairs, half from each half. A question and its reverse stay together. Answers have one token."""
        if model.fingerprint != self._manifest["fingerprint"]:
            raise InputError(f"The run was made with {self._manifest['model']}, whose weights are not {model.name}'s.")
        if not isinstance(count, int) or count < 4 or count % 4:
            raise InputError(f"count is a multiple of 4, for two halves with both keyings, not {count!r}.")
        chosen: list[tuple[Trial, Trial, Any]] = []
        for half in halves:
            found: list[tuple[Trial, Trial, Any]] = []
            for keyed in half:
                rebuilt = [self._pair(model, pair) for pair in keyed]
                found += rebuilt if all(all(answers) for _, _, answers in rebuilt) else []
                if len(found) == count // 2:
                    break
            else:
                raise InputError(
                    f"A half of the run has only {len(found)} pairs with answers of one token. Lower count."
                )
            chosen += found
        return Pairs(*map(list, zip(*chosen, strict=True)))

    def _pair(self, model: Model, pair: StoredPair) -> tuple[Trial, Trial, Any]:
        clean = self.trial(pair.clean)
        prompt = model.prompter.encode(clean.prompt)
        answers = tuple({s for s in side if len(model.prompter.answer(prompt, s)) == 1} for side in pair.answers)
        return clean, self.trial(pair.corrupted), answers
