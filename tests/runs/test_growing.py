"""A larger run contains the smaller one, and asking a finished run for more computes only what is new."""

from functools import partial

import pandas as pd
import pytest
import simulated
import tiny
from commands import assert_same_trials

import introspection_probes as ip
from introspection_probes import kit
from introspection_probes.backends.local.workers.pool import WorkerPool
from introspection_probes.design.splits import Split
from introspection_probes.runs.store.folder import RunFolder

ONE_CELL = {"layers": [1], "doses": [1.0]}
_PROBE_SCORES = ("probe_injected", "probe_concept", "probe_rank")


@pytest.mark.parametrize("seed", range(5))
def test_either_side_of_a_split_can_grow_whatever_the_order_of_the_items(seed):
    items = [f"item {n}" for n in range(41)]
    split, halves = Split(items, seed), Split(items[::-1], seed)
    assert sorted(halves.explore() + halves.test()) == sorted(items) and split.test(20) == halves.test()
    assert split.explore(9)[:4] == split.explore(4) and split.test(32)[:7] == split.test(7)
    assert set(split.explore(9)).isdisjoint(split.test(32)) and split.test(7) != Split(items, seed + 1).test(7)
    with pytest.raises(ip.InputError, match="too few to explore on 10 and test on 32"):
        split.explore(10)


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


class Sized(kit.Settings):
    texts: kit.fields.Size = 4
    layer: int = 1


def collect(lab, settings):
    """With vectors, and an analysis in which each read-out depends on all the items."""
    injection = ip.Inject(
        lab.vectors(["ocean"], [settings.layer], baseline=["lamp"])["ocean", settings.layer], settings.layer
    )
    texts = kit.shuffled(ip.stimuli("truth")["text"], lab.seed)[: settings.texts]
    lab.take("Scoring", kit.SCORES, [kit.Item(ip.Trial(text, injection), {"stage": "test"}) for text in texts])

    def count(captured):
        return kit.Outcome([[{"among": len(captured)}] for _ in captured])

    sets = [[kit.Item(ip.Trial(text), {"stage": "probe"})] for text in texts]
    lab.analyse("Counting", kit.Analysis("count", [1], sets, count))


run = partial(ip.run, kit.Experiment(Sized, collect, lambda table: []), progress=False)


def test_a_finished_run_computes_only_what_is_new_and_ends_as_a_fresh_one(model, tmp_path, computed):
    def shards():
        return {file: file.stat().st_mtime_ns for file in tmp_path.glob("run/activations/*/shard-*")}

    small, before = run(model, out=tmp_path / "run"), shards()
    grown = run(model, out=tmp_path / "run", texts=7)
    assert computed == [4, 3] and before.items() < shards().items() and len(shards()) == 7
    assert set(small.trials["id"]) < set(grown.trials["id"]) and set(grown.trials["among"].dropna()) == {7}
    assert grown.manifest["settings"]["texts"] == 7 and not (grown.folder / "replaced").exists()
    assert_same_trials(grown.trials, run(model, out=tmp_path / "elsewhere" / "run", texts=7).trials)

    for changes, message in (({"texts": 4}, "holds a larger run"), ({"texts": 8, "layer": 2}, "differs in layer")):
        with pytest.raises(ip.InputError, match=message):
            run(model, out=grown.folder, **changes)


def test_with_default_folders_the_smaller_run_stays_as_it_is(model, tmp_path, monkeypatch, computed):
    monkeypatch.chdir(tmp_path)
    small, large = run(model), run(model, texts=6)
    assert large.folder != small.folder and computed == [4, 2]
    pd.testing.assert_frame_equal(pd.read_parquet(small.folder / "trials.parquet"), small.trials)
    assert large.trial(small.trials["id"].iloc[0]).interventions


def test_a_growth_that_is_stopped_loses_nothing(model, tmp_path, monkeypatch, computed):
    small = run(model, out=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "finish", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(model, out=tmp_path, texts=6)
    assert pd.read_parquet(tmp_path / "trials.parquet").equals(small.trials)
    with pytest.raises(ip.InputError, match="holds a larger run"):
        run(model, out=tmp_path)
    assert "growing" not in run(model, out=tmp_path, texts=6).manifest and computed == [4, 2, 0]


@pytest.mark.slow
def test_injected_thoughts_grows(model, tmp_path, computed):
    settings = tiny.SMALL | {
        "concepts": None,
        "doses": [1.0],
        "explore_concepts": 4,
        "out": tmp_path,
        "progress": False,
    }
    small = ip.run("injected-thoughts", model, **settings).trials
    computed.clear()
    grown = ip.run("injected-thoughts", model, **settings | {"test_concepts": 8}).trials
    assert set(small["id"]) < set(grown["id"]) and len(list(tmp_path.glob("activations/*"))) == 4
    assert sum(computed) == grown["analysis"].isna().sum() - small["analysis"].isna().sum()
    assert grown["probe_rank"].dropna().mul(7).round(6).mod(1).eq(0).all()  # fitted again, among eight concepts
