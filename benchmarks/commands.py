"""Whole commands, with the interpreter's start and the model's loading, on small and on tenfold inputs."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from functions import concepts, table, texts


def commands(model: Any, folder: Path) -> dict[str, Callable[[int], Any]]:
    def introspect(*words: object) -> None:
        command = [sys.executable, "-m", "introspection_probes", *map(str, words)]
        subprocess.run(command, check=True, capture_output=True)

    def on_model(name: str, times: int, *words: object) -> None:
        introspect(name, *words, "--model", model.name, "--out", folder / f"{name}-{times}")

    def probe(times: int) -> None:
        listed = texts(40 * times)
        pd.DataFrame({"text": listed, "label": [len(text) for text in listed]}).to_csv(folder / "texts.csv")
        on_model("probe", times, folder / "texts.csv")

    def explain(times: int) -> None:
        turns = [". ".join(texts(3 * times, 6)), "So it is."]
        pd.DataFrame({"role": ["user", "assistant"], "content": turns}).to_json(folder / "chat.json", orient="records")
        on_model("explain", times, folder / "chat.json")

    return {
        "`introspect vectors`: 2 words": lambda n: on_model("vectors", n, *concepts(2 * n)),
        "`introspect probe`: 40 texts": probe,
        "`introspect report` on that": lambda n: introspect("report", folder / f"probe-{n}"),
        "`introspect explain`: 3 sentences": explain,
    }


def main(model: Any, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table(model, commands(model, Path(folder)))
