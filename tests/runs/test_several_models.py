"""Runs over several models: memory, adding one, twins, kinds, and models that fail."""

import gc
import json
import shutil
import weakref

import pandas as pd
import pytest
import tiny
import torch
from commands import introspect

import introspection_probes as ip
from introspection_probes.backends import dry_run
from introspection_probes.runs import subjects
from introspection_probes.runs.store.folder import RunFolder

SMALL = {"tasks": "words", "items": 8, "twins": 0, "progress": False}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """b is tuned from a, and so is c. d has another tokenizer."""
    root = tmp_path_factory.mktemp("models")
    for seed, name in enumerate("abcd"):
        tiny.module("gpt2" if name == "d" else "llama", seed).save_pretrained(root / name)
        tiny.tokenizer(*([None, "<s> $A"] if name == "d" else [])).save_pretrained(root / name)
    for name in "bc":
        (root / name / "README.md").write_text(f"---\nbase_model:\n- {root / 'a'}\n---\n")
    return {name: str(root / name) for name in "abcd"}


@pytest.fixture
def computed(monkeypatch):
    rows, add_piece = [], RunFolder.add_piece
    monkeypatch.setattr(RunFolder, "add_piece", lambda self, new: (rows.extend(new), add_piece(self, new)))
    return rows


def run(models, out=None, **settings):
    return ip.run("metalinguistic", models, out=out, **SMALL | settings)


def kinds(finished):
    return finished.tables["kinds"].set_index(["model", "and"])["kind"].to_dict()


@pytest.mark.parametrize("experiment", ["temperature", pytest.param("self-prediction", marks=pytest.mark.slow)])
def test_one_model_is_in_memory_at_a_time(saved, tmp_path, monkeypatch, experiment):
    alive, load, counts = [], subjects.load, []

    def watched(*source, **options):
        counts.append(sum(each() is not None for each in alive))
        model = load(*source, **options)
        alive.append(weakref.ref(model.module))
        return model

    monkeypatch.setattr(subjects, "load", watched)
    gc.disable()  # so that it is the run which frees them
    try:
        settings = tiny.SMALL_PANELS[experiment] | {"twins": 1}
        ip.run(experiment, [saved["a"], saved["d"]], out=tmp_path, progress=False, **settings)
    finally:
        gc.enable()
    assert len(counts) > 3 and set(counts) == {0}


@pytest.mark.slow
def test_adding_a_model_computes_only_its_trials_in_any_order(saved, tmp_path, monkeypatch, computed):
    monkeypatch.chdir(tmp_path)
    before = run([saved["a"], saved["b"]])
    computed.clear()
    after = run([saved["a"], saved["d"], saved["b"]], family=["b", "d"])
    assert after.folder == before.folder
    assert {row["model"] for row in computed} == {saved["d"]}
    assert [other["model"] for other in after.manifest["others"]] == [saved["d"], saved["b"]]
    assert after.trials.groupby("model")["role"].first().tolist() == ["first", "other", "second"]
    fresh = run([saved["a"], saved["d"], saved["b"]], tmp_path / "fresh", family=["b", "d"])
    pd.testing.assert_frame_equal(after.trials, fresh.trials, atol=1e-4)
    assert run([saved["a"], saved["c"]]).folder != after.folder


def test_in_a_crossed_experiment_the_others_only_read_the_new_models_texts(saved, tmp_path, computed):
    settings = {"out": tmp_path, "progress": False, **tiny.SMALL_PANELS["temperature"]}
    assert "no second model" in ip.run("temperature", saved["a"], **settings).findings[1].checks[1].failure
    computed.clear()
    ip.run("temperature", [saved["a"], saved["d"]], **settings)
    assert {row["author"] for row in computed if row["model"] == saved["a"]} == {saved["d"]}


@pytest.mark.slow
def test_a_second_model_is_added_to_an_experiment_that_takes_two(saved, tmp_path, computed):
    settings = {"out": tmp_path, "progress": False, "data": tiny.LABELLED, **tiny.SMALL_PROBING["probe-report"]}
    ip.run("probe-report", saved["a"], **settings)
    computed.clear()
    assert "second" in set(ip.run("probe-report", [saved["a"], saved["d"]], **settings).trials["role"])
    assert {row["role"] for row in computed} == {"second"}


def test_leaving_out_or_changing_a_stored_model_is_refused(saved, tmp_path):
    stored = run([saved["a"], saved["b"]], tmp_path).trials
    for second in (saved["c"], ip.load(saved["b"], tiny.tokenizer(None)), ip.load(saved["b"], dtype="bfloat16")):
        with pytest.raises(ip.InputError, match="/b, which would be lost"):
            run([saved["a"], second], tmp_path)
    pd.testing.assert_frame_equal(ip.load_run(tmp_path).trials, stored)


def test_the_same_model_twice(saved, tmp_path):
    copied = shutil.copytree(saved["b"], tmp_path / "copy")
    for again, message in ((saved["b"], "is given twice"), (copied, "has the same weights as")):
        with pytest.raises(ip.InputError, match=message):
            run([saved["a"], saved["b"], again], tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_model_that_does_not_load_is_an_error_after_the_others_have_run(saved, tmp_path, computed):
    models = [saved["a"], tmp_path / "late", saved["b"]]
    result = introspect(
        *("run", "metalinguistic", "--out", tmp_path / "run", "--set", "tasks=words", "--set", "items=8"),
        *("--set", "twins=0", *(word for model in models for word in ("--model", model))),
    )
    assert result.exit_code == 1 and "late" in result.stderr and "their report are in" in result.stderr
    assert set(ip.load_run(tmp_path / "run").trials["model"]) == {saved["a"], saved["b"]}
    shutil.copytree(saved["c"], tmp_path / "late")
    computed.clear()
    run(models, tmp_path / "run")
    assert {row["model"] for row in computed} == {str(tmp_path / "late")}


@pytest.mark.slow
def test_a_model_that_fails_halfway_loses_nothing_not_even_its_own_work(saved, tmp_path, monkeypatch, computed):
    load, settings = subjects.load, {"out": tmp_path, "progress": False, **tiny.SMALL_PANELS["temperature"]}

    def failing(source, **options):
        if source == saved["b"] and any(row["model"] == source for row in computed):
            raise torch.OutOfMemoryError("out of memory")
        return load(source, **options)

    with monkeypatch.context() as patch, pytest.raises(ip.InputError, match=r"Cannot load .*/b: out of memory"):
        patch.setattr(subjects, "load", failing)
        ip.run("temperature", [saved[name] for name in "abd"], **settings)
    assert len(ip.load_run(tmp_path).manifest["others"]) == 1
    ip.run("temperature", [saved[name] for name in "abd"], **settings)
    assert pd.DataFrame(computed)["id"].is_unique


@pytest.mark.slow
def test_kinds_come_from_cards_and_from_the_user_and_never_from_names(saved, tmp_path):
    named = shutil.copytree(saved["d"], tmp_path / "a-Instruct")
    models = [saved["a"], saved["b"], saved["c"], named]
    found = kinds(run(models, tmp_path / "run", twins=1))
    assert [found["a", name] for name in ("a, twin 1", "b", "a-Instruct")] == ["twin", "base_instruct", "other"]
    assert (found["b", "c"], found["a, twin 1", "c"]) == ("family", "base_instruct")
    found = kinds(run(models, tmp_path / "run", twins=1, seed_variants="b,c", family="a,b,c,a-Instruct"))
    assert [found[pair] for pair in (("a", "b"), ("b", "c"), ("a", "a-Instruct"))] == [
        "base_instruct",
        "seed",
        "family",
    ]
    assert json.loads((tmp_path / "run/manifest.json").read_text())["kinds"]["seed"] == [["b", "c"]]
    with pytest.raises(ip.InputError, match="Unknown model 'e'"):
        run(models, tmp_path / "run", twins=1, family="a,e")


def test_twins_are_near_and_repeatable_and_leave_the_users_model_alone(saved, tmp_path):
    model = ip.load(saved["a"])
    before, mine = model.fingerprint, run(model, tmp_path / "mine", twins=2)
    assert model.fingerprint == before
    assert mine.manifest["others"] == run(saved["a"], tmp_path / "named", twins=2).manifest["others"]
    assert mine.tables["words-pairs"].query("kind == 'twin'")["similarity"].between(0.9, 0.99999).all()
    with pytest.raises(ip.InputError, match="Raise twin_noise"):
        run(model, tmp_path / "same", twins=1, twin_noise=1e-12)


def test_a_dry_run_counts_every_model(saved, tmp_path):
    one, three = (run(list(saved.values())[:count], tmp_path / "run", dry_run=True) for count in (1, 3))
    witness = "Asking what was stated"  # of the first model alone
    assert three.trials == {step: count if step == witness else 3 * count for step, count in one.trials.items()}
    assert three.weights_gb == one.weights_gb and not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_further_models_of_a_crossed_experiment_may_come_in_another_order(saved, tmp_path, computed):
    for order in ("abd", "adb"):
        computed.clear()
        ip.run("temperature", [saved[name] for name in order], out=tmp_path, **tiny.SMALL_PANELS["temperature"])
    assert computed == []


def test_too_many_trials_are_refused_before_a_further_model_is_loaded(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(dry_run, "MOST_TRIALS", 500)
    with pytest.raises(ip.InputError, match="more than 500 trials"):
        run([saved["a"], "./not-there"], tmp_path)
