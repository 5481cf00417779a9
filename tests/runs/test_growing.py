"""A larger run contains the smaller one, and asking a finished run for more computes only what is new."""

import pandas as pd
import pytest
import simulated
import tiny
from commands import assert_same_trials

import introspection_probes as ip
from introspection_probes.backends.local.workers.pool import WorkerPool
from introspection_probes.design.splits import Split
from introspection_probes.runs.store.folder import RunFolder

ONE_CELL = {"layers": [1], "doses": [1.0]}
SMALL = {"concepts": [f"word{n}" for n in range(24)], "sentences": 2, "progress": False, **ONE_CELL}
_PROBE_SCORES = ("probe_injected", "probe_concept", "probe_rank")


@pytest.mark.parametrize("seed", range(5))
def test_either_side_of_a_split_can_grow_whatever_the_order_of_the_items(seed):
    items = [f"item {n}" for n in range(41)]
    split, backwards = Split(items, seed), Split(items[::-1], seed)
    assert sorted(split.explore() + split.test()) == sorted(items) and split.test() == backwards.test()
    assert split.explore(9)[:4] == split.explore(4) and split.test(32)[:7] == split.test(7)
    assert set(split.explore(9)).isdisjoint(split.test(32)) and split.test(7) != Split(items, seed + 1).test(7)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("injected-thoughts", {"models": ["one", "two"], "further_arms": ["negated"], **ONE_CELL}),
        ("thought-vs-text", ONE_CELL),
        ("prefill-ownership", ONE_CELL),
        ("intentional-control", {"layers": [1]}),
        ("localisation", ONE_CELL),
        ("strength-comparison", ONE_CELL),
        ("process-report", ONE_CELL),
    ],
)
def test_a_larger_injection_run_contains_the_smaller(name, settings):
    def respond(item, model, noise):
        return " the same" if not item.answers and item.at == "last" else None

    def trials(**sizes):
        table = simulated.table(name, respond, **settings, **sizes)
        return simulated.trials_of(table, *_PROBE_SCORES, "layers", "cosine", "other_cosine", "cosine_spread")

    assert trials(test_concepts=5, explore_concepts=4) < trials(
        test_concepts=9, explore_concepts=6, contexts_per_concept=3
    )


@pytest.fixture
def computed(monkeypatch):
    """How many items have been given to the model."""
    counts, read = [], WorkerPool.read

    def counted(self, subject, model, request, items, prompts):
        counts.append(len(items))
        return read(self, subject, model, request, items, prompts)

    monkeypatch.setattr(WorkerPool, "read", counted)
    return counts


def test_a_finished_run_computes_only_the_new_trials_and_ends_as_a_fresh_one(model, tmp_path, computed):
    small = ip.run("localisation", model, out=tmp_path / "run", test_concepts=4, **SMALL)
    computed.clear()
    grown = ip.run("localisation", model, out=tmp_path / "run", test_concepts=7, **SMALL)
    assert sum(computed) == len(grown.trials) - len(small.trials) > 0
    assert grown.manifest["settings"]["test_concepts"] == 7 and not (grown.folder / "replaced").exists()
    assert_same_trials(
        grown.trials, ip.run("localisation", model, out=tmp_path / "fresh", test_concepts=7, **SMALL).trials
    )

    for changes, message in (({"test_concepts": 4}, "holds a larger run"), ({"sentences": 3}, "differs in sentences")):
        with pytest.raises(ip.InputError, match=message):
            ip.run("localisation", model, out=grown.folder, **SMALL | {"test_concepts": 8} | changes)


def test_with_default_folders_the_smaller_run_stays_as_it_is(model, tmp_path, monkeypatch, computed):
    monkeypatch.chdir(tmp_path)
    small = ip.run("localisation", model, test_concepts=4, **SMALL)
    computed.clear()
    large = ip.run("localisation", model, test_concepts=6, **SMALL)
    assert large.folder != small.folder and sum(computed) == len(large.trials) - len(small.trials)
    pd.testing.assert_frame_equal(ip.load_run(small.folder).trials, small.trials)
    assert large.trial(small.trials.query("arm == 'span'")["id"].iloc[0]).interventions


def test_a_growth_that_is_stopped_loses_nothing(model, tmp_path, monkeypatch, computed):
    small = ip.run("localisation", model, out=tmp_path, test_concepts=4, **SMALL)
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "finish", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            ip.run("localisation", model, out=tmp_path, test_concepts=6, **SMALL)
    assert ip.load_run(tmp_path).trials.equals(small.trials)
    with pytest.raises(ip.InputError, match="holds a larger run"):
        ip.run("localisation", model, out=tmp_path, test_concepts=4, **SMALL)
    computed.clear()
    assert "growing" not in ip.run("localisation", model, out=tmp_path, test_concepts=6, **SMALL).manifest
    assert not sum(computed)


def test_probes_are_fitted_again_on_the_activations_that_are_stored(model, tmp_path, monkeypatch):
    settings = tiny.SMALL | {
        "concepts": None,
        "doses": [1.0],
        "explore_concepts": 4,
        "out": tmp_path,
        "progress": False,
    }
    small = ip.run("injected-thoughts", model, test_concepts=4, **settings)
    before = {file: file.stat().st_mtime_ns for file in tmp_path.glob("activations/*/shard-*")}
    grown = ip.run("injected-thoughts", model, test_concepts=8, **settings)
    after = {file: file.stat().st_mtime_ns for file in tmp_path.glob("activations/*/shard-*")}
    assert before.items() <= after.items() and len(after) == 2 * len(before)
    assert set(small.trials["id"]) < set(grown.trials["id"])
    assert grown.trials.dropna(subset="probe_rank")["probe_rank"].mul(7).round(6).mod(1).eq(0).all()  # among 8 concepts
