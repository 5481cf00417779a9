"""tests/stored has each format as first released. A sample is never made again: a new version gets a new one."""

import json
import shutil
from pathlib import Path

import gguf
import pandas as pd
import pytest
import torch
from commands import introspect
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import introspection_probes as ip
from introspection_probes.instruments.fine_tuning.loop import resume
from introspection_probes.instruments.fine_tuning.trainer import Trainer

STORED = Path(__file__).parents[1] / "stored"
# The claims whose controls have changed since that release.
CHANGED = {
    "injected-thoughts": ["detects"],
    "prefill-ownership": ["owns"],
    "introspect-bench": ["kth-word-privileged", "heads-up-privileged", "dilemmas-forecasts"],
    "metalinguistic": ["grammar-agrees", "words-agrees"],
}
TEXTS = ["The ocean was open.", "Bread was shut."]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored", ignore=shutil.ignore_patterns("experiments-1")))


def expected(name):
    """What the release that wrote the samples computed from them."""
    return torch.tensor(json.loads(Path("expected.json").read_text())[name])


def assert_same_findings(findings, summary, changed=()):
    for found, then in zip(findings, json.loads(Path(summary).read_text("utf-8"))["findings"], strict=True):
        now = found.to_json()
        assert now["claim"] == then["claim"]
        assert (now["naive"] or {}).get("estimate") == pytest.approx((then["naive"] or {}).get("estimate"), abs=1e-6)
        if found.claim not in changed:
            assert now["estimate"] == pytest.approx(then["estimate"], abs=1e-6), found.claim
        assert now["verdict"] != "supported" or then["verdict"] == "supported"


def test_a_run_with_its_vectors_and_grades():
    run, model = ip.load_run("run-1"), ip.load("model")
    pd.testing.assert_frame_equal(run.trials, pd.read_parquet("run-1/trials.parquet"))
    assert_same_findings(run.findings, "run-1/summary.json", CHANGED["injected-thoughts"])
    row = run.trials.query("arm == 'span' and question == 'detect'").iloc[0]
    again = ip.logprobs(model, run.trial(row["id"]), [" Yes", " yes", "Yes", "yes"]).logsumexp(1)
    assert again.item() == pytest.approx(row["logprobs"][0], abs=1e-3)
    graded = run.tables["grades"].query("grader == 'scripted'")
    assert len(graded) == len(run.replies()) and graded["failure"].isna().all()
    assert introspect("report", "run-1").exit_code == 0


@pytest.mark.parametrize("folder", sorted(STORED.glob("experiments-1/*")), ids=lambda folder: folder.name)
def test_a_run_of_each_experiment_gives_the_estimates_that_it_gave(folder):
    run = ip.load_run(folder)
    assert_same_findings(run.findings, folder / "summary.json", CHANGED.get(folder.name, ()))
    assert run.exhibits.shown()


def test_an_audit():
    audit = ip.load_audit("audit-1")
    assert audit.claims and not audit.failures
    assert_same_findings([each.finding for each in audit.claims], "audit-1/summary.json")


def test_vectors():
    vectors = ip.load_vectors("vectors-1.safetensors")
    assert (vectors.concepts, vectors.layers) == (("ocean", "bread"), (1, 2))
    torch.testing.assert_close(vectors.tensor, expected("vectors"))
    with pytest.raises(ip.InputError, match="read at layer 1"):  # they still know where they came from
        ip.score(ip.load("model"), ip.Trial("ocean", ip.Inject(vectors["ocean", 1], 2)))


def test_a_control_vector():
    (tensor,) = gguf.GGUFReader("control-1.gguf").tensors
    torch.testing.assert_close(torch.tensor(tensor.data), expected("vectors")[0, 0])


def test_activations():
    activations = ip.load_activations("activations-1")
    torch.testing.assert_close(torch.stack([activations.layer(layer) for layer in (1, 2)], 1), expected("activations"))
    assert activations.origin["fingerprint"] == ip.load("model").fingerprint


def test_a_probe():
    probe = ip.load_probe("probe-1.safetensors")
    assert probe.classes == ("open", "shut")
    torch.testing.assert_close(probe.predict(ip.load("model"), TEXTS), expected("probe"), atol=1e-3, rtol=1e-3)


def test_an_adapter():
    scores = ip.score(ip.load("adapter-1"), TEXTS)
    torch.testing.assert_close(scores, expected("adapter"), atol=1e-3, rtol=0)
    assert (scores - ip.score(ip.load("model"), TEXTS)).abs().min() > 0.01


def test_a_checkpoint():
    trainer = Trainer(ip.load("model"), -1, 2, seed=1)
    assert [step["step"] for step in resume(trainer, Path("checkpoint-1.safetensors"))] == [1, 2]
    torch.testing.assert_close(ip.score(trainer.model, TEXTS), expected("checkpoint"), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("pattern", "opening"),
    [
        ("run-1/manifest.json", lambda: ip.load_run("run-1")),
        ("run-1/grades/*.json", lambda: ip.load_run("run-1").tables),
        ("run-1/interventions.safetensors", lambda: ip.load_run("run-1").trial("any")),
        ("audit-1/audit.json", lambda: ip.load_audit("audit-1")),
        ("vectors-1.safetensors", lambda: ip.load_vectors("vectors-1.safetensors")),
        ("activations-1/activations.json", lambda: ip.load_activations("activations-1")),
        ("probe-1.safetensors", lambda: ip.load_probe("probe-1.safetensors")),
        ("adapter-1/introspect_training.json", lambda: ip.load("adapter-1")),
        ("checkpoint-1.safetensors", lambda: resume(None, Path("checkpoint-1.safetensors"))),
    ],
)
def test_a_newer_version_is_refused(pattern, opening):
    (file,) = Path().glob(pattern)
    if file.suffix == ".json":
        file.write_text(json.dumps(json.loads(file.read_text("utf-8")) | {"format_version": 99}))
    else:
        with safe_open(file, "pt") as opened:
            metadata = opened.metadata() | {"format_version": "99"}
        save_file({name: tensor.clone() for name, tensor in load_file(file).items()}, file, metadata)
    with pytest.raises(ip.InputError, match=r"has format version 99, and this release reads 1\. Upgrade"):
        opening()
