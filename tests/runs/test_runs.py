"""The run folder: what it holds, resuming, and what it refuses."""

import json
import shutil
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import oracle
import pandas as pd
import pytest
import tiny
from filelock import FileLock
from safetensors.torch import save_file

import introspection_probes as ip
from introspection_probes import experiments
from introspection_probes.runs.store.folder import RunFolder
from introspection_probes.runs.study import read_study


def run(model, out, **settings):
    return ip.run("injected-thoughts", model, out=out, progress=False, **tiny.SMALL | settings)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_what_the_folder_holds(small_run):
    folder = small_run.folder
    names = {"manifest.json", "trials.parquet", "summary.json", "report.html", "vectors.safetensors"}
    names |= {"interventions.safetensors", "arms.csv", "rates.csv", "grades.csv", "activations"}
    assert {file.name for file in folder.iterdir()} - {".lock"} == names
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["dtype"], manifest["settings"]["test_concepts"]) == (1, "float32", 4)
    assert set(manifest["stimuli"]) == {"concepts", "contexts", "wordings", "baseline"}
    summary = json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)
    assert [finding["claim"] for finding in summary["findings"]] == [
        "present",
        "detects",
        "identifies",
        "tracks",
        "privileged",
    ]
    assert {"verdict", "estimate", "low", "high", "reason"} <= set(summary["findings"][0])
    assert pd.read_parquet(folder / "trials.parquet")["id"].is_unique


def test_a_stored_row_is_what_the_oracle_computes(small_run):
    model, vectors = tiny.model(), ip.load_vectors(small_run.folder / "vectors.safetensors")
    rows = small_run.trials.query("question == 'detect' and arm in ['span', 'through']").sample(6, random_state=0)
    for row in rows.itertuples():
        (injection,) = json.loads(row.interventions)
        vector = vectors[row.concept, row.layer]
        change = (row.layer, injection["start"], injection["stop"], (vector / vector.norm() * injection["norm"]).add)
        prompt, encode = model.tokenizer.encode(row.prompt), model.tokenizer.encode
        yes, no = (
            np.logaddexp.reduce([oracle.logprob(model.module, prompt, encode(form), [change]).item() for form in forms])
            for forms in ([" Yes", " yes", "Yes", "yes"], [" No", " no", "No", "no"])
        )
        assert (row.log_odds, row.mass) == pytest.approx((yes - no, np.exp(yes) + np.exp(no)), rel=1e-3, abs=1e-4)
        assert injection["norm"] == pytest.approx(row.dose * model.residual_norm(row.layer), rel=1e-4)


def test_a_model_that_cannot_answer_gets_no_verdict(small_run):
    assert [finding.verdict for finding in small_run.findings[1:]] == ["unmeasurable"] * 4


@pytest.mark.slow
def test_the_probe_finds_a_strong_injection_and_not_a_vanishing_one(model, tmp_path):
    runs = (run(model, tmp_path / str(dose), doses=[dose], contexts_per_concept=8) for dose in (3.0, 1e-6))
    strong, faint = (each.findings[0] for each in runs)
    assert strong.verdict == "supported"
    assert faint.verdict != "supported"
    assert faint.estimate == pytest.approx(0.5, abs=0.1)


def test_a_finished_run_is_not_run_again(small_run, model_folder, tmp_path, monkeypatch):
    shutil.copytree(small_run.folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(RunFolder, "add_piece", lambda *_: pytest.fail("a trial ran again"))
    again = run(model_folder, tmp_path)
    pd.testing.assert_frame_equal(again.trials, small_run.trials)
    assert again.findings == small_run.findings


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (tiny.model, {"doses": [0.5]}, "differs in doses"),
        (tiny.model, {"layers": None}, "differs in layers"),
        (tiny.model, {"seed": 1}, "differs in seed"),
        (lambda: tiny.model(seed=1), {}, "differs in model's weights"),
        (lambda: ip.load(tiny.module().bfloat16(), tiny.tokenizer()), {}, "differs in dtype"),
        (lambda: ip.load(tiny.module(), tiny.tokenizer(template=None)), {}, "differs in prompts or tokenizer"),
    ],
)
def test_another_runs_folder_is_refused_and_untouched(small_run, model, change, message):
    before = contents(small_run.folder)
    with pytest.raises(ip.InputError, match=message):
        run(model(), small_run.folder, **change)
    assert contents(small_run.folder) == before


def test_a_folder_of_other_files_is_refused_before_a_model_is_loaded(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ip.InputError, match="not a run"):
        run("./no-such-model", tmp_path)


def test_a_folder_in_use_is_refused(model, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(ip.InputError, match="Another process"):
        run(model, tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": [9]}, "Layer 9 is out of range"),
        ({"layers": [3]}, "Layer 3 is the last"),
        ({"max_new_tokens": 600}, "context of .* holds 512"),
        ({"contexts": [f"{n} " + "long " * 200 for n in range(16)]}, "context of .* holds 512"),
    ],
)
def test_bad_settings_leave_no_folder(model, tmp_path, settings, message):
    with pytest.raises(ip.InputError, match=message):
        run(model, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_a_dry_run_writes_nothing_and_counts_right(small_run, model, tmp_path):
    forecast = run(model, tmp_path / "run", dry_run=True)
    assert not (tmp_path / "run").exists()
    # The check that vectors steer runs once for each cell, and the claims may or may not choose the same one.
    assert sum(forecast.trials.values()) == pytest.approx(len(small_run.trials), abs=8)
    assert forecast.prompt.split("⟦ ")[1].split("⟧")[0] in small_run.manifest["settings"]["contexts"]


@pytest.mark.slow
def test_a_study_with_a_users_own_files_on_a_base_model_in_plain_rows(tmp_path):
    model = ip.load(tiny.module("bloom"), tiny.tokenizer(template=None))
    ip.concept_vectors(model, list(ascii_lowercase), [2]).save(tmp_path / "mine.safetensors")
    (tmp_path / "wordings.toml").write_text('intro = "My own {intro}."')
    (tmp_path / "study.toml").write_text(
        'experiment = "injected-thoughts"\nseed = 3\n[settings]\nvectors = "mine.safetensors"\n'
        'wordings = "wordings.toml"\ndoses = [9]\nmax_new_tokens = 2\ntest_concepts = 5\n'
    )
    finished = ip.run(tmp_path / "study.toml", model, out=tmp_path / "run", progress=False, doses=[0.5])
    asked = finished.trials.query("question == 'detect' and arm == 'span'")
    assert set(asked["concept"]) < set(ascii_lowercase) and asked["concept"].nunique() == 4 + 5
    assert (set(asked["layer"]), set(asked["dose"])) == ({2}, {0.5})
    assert asked["prompt"].str.startswith("User: My own {intro}.").all()
    assert finished.manifest["seed"] == 3


def test_a_vector_file_with_every_layer_gets_the_default_grid(smollm, tmp_path):
    save_file({f"{word}/{n}": tiny.vector(width=576) for word in "abcdefgh" for n in range(30)}, tmp_path / "all")
    settings = experiments.find("injected-thoughts").settings
    assert settings.parse({"vectors": tmp_path / "all"}).for_model(smollm).layers == tuple(range(29))
    assert settings.parse({}).for_model(smollm).layers == tuple(range(29))


def test_vector_files_that_do_not_fit_the_model(model, tmp_path):
    words = tiny.SMALL["concepts"]
    ip.concept_vectors(tiny.model(seed=1), words, [1]).save(tmp_path / "foreign")
    save_file({f"{word}/1": tiny.vector(width=5) for word in words}, tmp_path / "narrow")
    for name, message in (("foreign", "allow_foreign_vectors"), ("narrow", "width 5")):
        with pytest.raises(ip.InputError, match=message):
            run(model, tmp_path / "run", vectors=tmp_path / name)
    assert run(model, tmp_path / "run", vectors=tmp_path / "foreign", allow_foreign_vectors=True, dry_run=True).trials


@pytest.mark.parametrize(
    "file", sorted((Path(__file__).parents[2] / "experiments").glob("*.toml")), ids=lambda f: f.name
)
def test_the_shipped_studies_are_valid(file):
    study = read_study(file)
    assert experiments.find(study.experiment).settings.parse(study.settings).stimuli()


@pytest.mark.slow
def test_the_default_run(smollm, tmp_path):
    finished = ip.run("injected-thoughts", smollm, out=tmp_path, progress=False)
    assert 4000 < len(finished.trials.query("stage == 'explore' and arm == 'span' and mass.notna()")) < 5000
    assert [finding.verdict for finding in finished.findings[:3]] == ["supported", "unmeasurable", "confounded"]
