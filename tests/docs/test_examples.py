"""The scripts in experiments/, on the real model."""

import runpy
import sys
from pathlib import Path

import gguf
import pytest

FOLDER = Path(__file__).parents[2] / "experiments"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script"])
    return lambda name: runpy.run_path(str(FOLDER / name))


def test_every_script_is_tested():
    assert {file.name for file in FOLDER.glob("*.py")} == {
        "probe_layers.py",
        "probe_steering.py",
        "known_answers.py",
        "battery.py",
    }


@pytest.mark.slow
def test_probe_layers(run):
    names = run("probe_layers.py")
    assert names["probes"].finding.verdict == "supported"
    assert names["moved"].low > 0.5


@pytest.mark.slow
def test_probe_steering(run, capsys):
    run("probe_steering.py")
    pleasant, unpleasant = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert pleasant < unpleasant
    assert [tensor.name for tensor in gguf.GGUFReader("pleasant.gguf").tensors] == ["direction.18"]


def test_the_battery(run, model_folder, monkeypatch):
    words = ["--models", str(model_folder), "--experiments", "localisation", "--set", "layers=1", "test_concepts=4"]
    monkeypatch.setattr(sys, "argv", ["script", *words])
    table = runpy.run_path(str(FOLDER / "battery.py"), run_name="__main__")["table"]
    assert table[["claim", "verdict"]].to_numpy().tolist() == [["localises", "unmeasurable"]]
