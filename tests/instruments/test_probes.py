"""Probes against scikit-learn, the splits, the verdict, and the trained probe."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.testing import assert_close

import introspection_probes as ip
from introspection_probes.evidence.decoding import Sample, score
from introspection_probes.evidence.intervals import resample
from introspection_probes.instruments.probes.labels import target_of
from introspection_probes.instruments.probes.splits import shuffled
from introspection_probes.instruments.probes.validation import STRENGTHS

TEXTS = [
    f"{thing} {number} was {state}" for thing in ("Door", "Bread") for number in range(15) for state in ("open", "shut")
]
OPEN = [text.endswith("open") for text in TEXTS]


def awkward(seed, rows=150, width=40, classes=2, layers=2):
    """Like real activations: a steep spectrum, a huge offset, a constant feature and one that a single row has."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(rows) % classes if classes else rng.normal(50, 10, rows)
    signal = np.eye(classes)[labels] if classes else (labels[:, None] - 50) / 10
    latent = rng.standard_normal((rows, layers, width))
    latent[:, -1, 2 : 2 + signal.shape[1]] += 1.2 * signal
    states = (latent / np.arange(1, width + 1)) @ rng.standard_normal((width, width)) * rng.lognormal(0, 2, width)
    states[..., 0] += 3000
    states[..., 1] = 7.1
    states[..., 2] = 0
    states[3, :, 2] = 5
    return states.astype(np.float32), labels


def reference(kind, C):
    model = (
        Ridge(alpha=1 / C)
        if kind == "ridge"
        else LogisticRegression(C=C, tol=1e-9, max_iter=10_000, solver="newton-cg")
    )
    return make_pipeline(StandardScaler(), model)


def fold_auroc(labels, probabilities, folds):
    pick = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return np.mean([roc_auc_score(labels[folds == n], pick[folds == n], multi_class="ovr") for n in range(5)])


@pytest.mark.parametrize(("rows", "width"), [(150, 40), (100, 300), (5000, 12)])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("C", [0.01, 1.0, 30.0])
def test_the_bare_fit_is_scikit_learns(rows, width, classes, C):
    states, labels = awkward(rows, rows, width, classes)
    probes = ip.train_probes(states, labels, C=C, shuffles=0)
    assert probes.finding is None
    for layer, auroc in zip(probes.scores["layer"], probes.scores["auroc"], strict=True):
        wide, model = states[:, layer].astype(float), reference("logistic", C)
        held_out = cross_val_predict(model, wide, labels, cv=PredefinedSplit(probes.folds), method="predict_proba")
        assert auroc == pytest.approx(fold_auroc(labels, held_out, probes.folds), abs=0.005)
        fitted = model.fit(wide, labels).predict_proba(wide)
        assert np.abs(probes[layer].predict(states).numpy() - (fitted[:, 1] if classes == 2 else fitted)).max() < 0.02


@pytest.mark.parametrize("width", [10, 300])
def test_ridge_is_scikit_learns(width):
    states, labels = awkward(0, width=width, classes=0)
    probes, wide = ip.train_probes(states, labels, C=0.1, shuffles=0), states[:, 1].astype(float)
    held_out = cross_val_predict(reference("ridge", 0.1), wide, labels, cv=PredefinedSplit(probes.folds))
    assert probes.scores["r2"][1] == pytest.approx(r2_score(labels, held_out), abs=0.005)
    assert (
        np.abs(probes[1].predict(states).numpy() - reference("ridge", 0.1).fit(wide, labels).predict(wide)).max() < 0.1
    )


@pytest.mark.parametrize("trace", [0, 1e-7, 1e-6, 1e-5])
@pytest.mark.parametrize("kind", ["logistic", "ridge"])
def test_classes_that_differ_only_by_rounding_still_converge(kind, trace):
    rng = np.random.default_rng(0)
    states = (3 * rng.standard_normal((8, 1, 32)) + trace * rng.standard_normal((8, 4, 32))).reshape(32, 32)
    for C in (None, 100):
        probes = ip.train_probes(states, np.arange(32) % 4, np.arange(32) // 4, kind=kind, C=C, shuffles=0)
        assert probes.scores.iloc[0, 1] < (0.1 if kind == "ridge" else 0.75)


def test_mass_mean_is_the_difference_of_the_means():
    states, labels = awkward(0)
    probe, wide = ip.train_probes(states, labels, kind="mass-mean", shuffles=0)[1], states[:, 1].astype(float)
    difference = wide[labels == 1].mean(0) - wide[labels == 0].mean(0)
    assert probe.direction().numpy() @ difference / np.linalg.norm(difference) == pytest.approx(1, abs=1e-5)
    assert probe.predict(torch.tensor(wide.mean(0))[None]).item() == pytest.approx(0.5, abs=1e-3)
    assert_close(probe.direction("no"), -probe.direction())


def test_the_nested_choice_is_a_grid_search_inside_each_training_part():
    states, labels = awkward(1, rows=200, width=12)
    probes, wide = ip.train_probes(states, labels), states[:, 1].astype(float)
    assert probes.held_out.layers == [1] * 5
    for fold in range(5):
        train = probes.folds != fold
        grid, inner = {"logisticregression__C": STRENGTHS["logistic"]}, PredefinedSplit(probes.folds[train])
        search = GridSearchCV(reference("logistic", 1), grid, scoring="neg_log_loss", cv=inner).fit(
            wide[train], labels[train]
        )
        assert np.abs(probes.held_out.outputs[~train, 0] - search.decision_function(wide[~train])).max() < 0.05


@pytest.mark.parametrize("kind", ["logistic", "ridge", "mass-mean"])
def test_a_folds_own_labels_do_not_reach_its_outputs(kind, monkeypatch):
    from introspection_probes.instruments.probes import training

    states, labels = awkward(2, layers=6, width=20)
    first = ip.train_probes(states[:, :5], labels, kind=kind, shuffles=1)
    inside = first.folds == 0
    monkeypatch.setattr(training, "split", lambda target, groups, seed: Sample(target.values, groups, first.folds))
    second = ip.train_probes(states[:, :5], np.where(inside, 1 - labels, labels), kind=kind, shuffles=1)
    assert first.held_out.layers[0] == second.held_out.layers[0]
    assert np.allclose(first.held_out.outputs[inside], second.held_out.outputs[inside], atol=0.01)
    assert not np.allclose(first.held_out.outputs[~inside], second.held_out.outputs[~inside], atol=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_groups_and_duplicates_never_straddle_a_fold(seed):
    rng, rows = np.random.default_rng(seed), [120, 900][seed % 2]
    source = rng.integers(0, 4 * rows, rows)
    states = rng.standard_normal((4 * rows, 2, 8))[source] + 1e-7 * rng.standard_normal((rows, 2, 8))
    groups = [f"g{number}" for number in rng.integers(0, 3 * rows, rows)]
    folds = pd.Series(ip.train_probes(states, rng.integers(0, 2, rows), groups, C=1, shuffles=0, seed=seed).folds)
    assert folds.groupby(source).nunique().max() == folds.groupby(groups).nunique().max() == 1
    assert folds.value_counts().min() > rows / 8


def test_duplicates_cannot_make_random_labels_decodable():
    rng = np.random.default_rng(0)
    states, labels = rng.standard_normal((60, 1, 500)).repeat(5, 0), rng.integers(0, 2, 60).repeat(5)
    assert ip.train_probes(states, labels, C=1, shuffles=0).scores["auroc"][0] < 0.7


def test_shuffles_keep_the_counts_and_the_clusters():
    groups = np.random.default_rng(0).permutation(np.arange(100) // 5)
    labels = shuffled(Sample(groups % 2, groups, 0 * groups), np.random.default_rng(1))
    assert labels.sum() == 50
    assert pd.Series(labels).groupby(groups).nunique().max() == 1
    assert (labels != groups % 2).any()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_closed_form_interval_is_the_jackknifes(classes):
    rng, groups = np.random.default_rng(0), np.arange(600) // 4
    labels = rng.integers(0, classes, 600) if classes else rng.standard_normal(600)
    outputs = (np.eye(3)[labels] if classes == 3 else labels[:, None]) + 0.6 * rng.standard_normal((150, 3))[
        groups, : 1 + 2 * (classes == 3)
    ]
    slow = resample(
        lambda keep: {"": score(outputs[keep], labels[keep], 0 * groups[keep]).value}, {"g": pd.Series(groups)}
    )
    assert Sample(labels, groups, 0 * groups).estimate(outputs).error == pytest.approx(slow[""].error, rel=0.06)


@dataclass(frozen=True)
class Activations:
    """Six layers of Gaussian activations. A middle one holds the label, with this d' (for numbers: this slope)."""

    rows: int = 100
    width: int = 1000
    signal: float = 0.0
    in_words: float = 0.0
    classes: int = 2  # zero for numbers
    group: int = 1  # rows that share a label, and much of their activations
    kind: str | None = None

    def finding(self, seed):
        generator = torch.Generator().manual_seed(seed)
        count = self.rows // self.group

        def normal(*shape):
            shared = torch.randn(count, *shape, generator=generator).repeat_interleave(self.group, 0)
            return shared + 0.5 * torch.randn(shared.shape, generator=generator) if self.group > 1 else shared

        labels = torch.randperm(count, generator=generator) % self.classes if self.classes else normal()[:count]
        labels = labels.repeat_interleave(self.group)
        states = normal(6, self.width)
        words = normal(1, self.width)
        states[:, 3, 0] += self.signal * labels
        words[:, 0, 0] += self.in_words * labels
        groups = torch.arange(self.rows) // self.group
        return ip.train_probes(states, labels, groups, embeddings=words, kind=self.kind, seed=seed).finding


GIVEN_AWAY = Activations(200, 50, 2.5, in_words=2.5)
ACTIVATIONS = {
    "20 rows, 2,000 dimensions, random labels": Activations(20, 2000),
    "60 rows, 2,000 dimensions, random labels": Activations(60, 2000),
    "200 rows, 1,000 dimensions, random labels": Activations(200),
    "200 rows, 20 dimensions, random labels": Activations(200, 20),
    "20 groups of 10 alike, random labels": Activations(200, group=10),
    "100 rows, 4 random classes": Activations(classes=4),
    "100 rows, random numbers": Activations(classes=0),
    "100 rows, random labels, mass-mean": Activations(kind="mass-mean"),
    "a label that the words give away": GIVEN_AWAY,
    "a planted label, d' 2, 200 rows, 50 dimensions": Activations(200, 50, 2),
    "a planted number, 200 rows, 50 dimensions": Activations(200, 50, 1.5, classes=0),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_known_answers(name):
    assert (ACTIVATIONS[name].finding(0).verdict == "supported") == ("planted" in name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_error_rates(name):
    activations = ACTIVATIONS[name]
    findings = [activations.finding(seed) for seed in range(100)]
    supported = np.mean([finding.verdict == "supported" for finding in findings])
    covered = np.mean([finding.low <= 0.5 <= finding.high for finding in findings])
    print(f"| {name} | {supported:.0%} | {covered:.0%} |")
    if "planted" in name:
        assert supported >= 0.8
    else:
        assert supported <= (0.05 if activations.signal else 0)
    if activations.classes and not activations.signal:
        assert covered >= 0.9


def test_the_verdict_names_the_embeddings_when_they_explain_it_or_are_missing():
    finding = GIVEN_AWAY.finding(0)
    assert (finding.verdict, "the words give it away" in finding.reason) == ("confounded", True)
    finding = ip.train_probes(*awkward(0)).finding
    assert (finding.verdict, "embeddings=" in finding.reason) == ("unmeasurable", True)


def test_activations_that_only_hold_the_length_of_their_texts_are_confounded(model):
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 12, 200)
    texts = [" ".join(map(str, rng.integers(10, size=length))) for length in lengths]
    captured = ip.capture(model, texts, layers=[1])
    assert captured.texts == texts
    captured[:] = torch.tensor(lengths[:, None, None] + rng.standard_normal(captured.shape))
    words = rng.standard_normal((200, 4))
    for activations, given in ((captured, None), (captured.numpy(), texts)):
        finding = ip.train_probes(activations, lengths > 6, embeddings=words, texts=given).finding
        assert (finding.verdict, "simple reader" in finding.reason) == ("confounded", True)


@pytest.mark.parametrize(
    ("labels", "classes", "values"),
    [
        (["TRUE", " false", "Yes", "0", "1.0", "n"], (False, True), [1, 0, 1, 0, 1, 0]),
        (torch.tensor([1, 0, 1]), (False, True), [1, 0, 1]),
        (["Cat", "dog ", "CAT", "none"], ("cat", "dog", "none"), [0, 1, 0, 2]),
        (["0E+00", "1.00", "\uff11"], (False, True), [0, 1, 1]),
        (["\N{MINUS SIGN}1", "+1", "1"], (-1, 1), [0, 1, 1]),
        (pd.Series([2.0, 10.0, 3.0]), (2, 3, 10), [0, 2, 1]),
        (["0,5", "1", "-2,25"], None, [0.5, 1, -2.25]),
        (np.arange(11), None, list(range(11))),
    ],
)
def test_labels_as_people_spell_them(labels, classes, values):
    target = target_of(labels)
    assert (target.classes, target.values.tolist()) == (classes, values)


def _with(array, place, value):
    array = array.astype(object if isinstance(value, str) else float)
    array[place] = value
    return array


STATES, LABELS = awkward(0, rows=40, width=6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [1] * 40}, "more than one class"),
        ({"labels": LABELS[:-1]}, "40 rows of activations, but 39 labels"),
        ({"labels": _with(LABELS, 7, np.nan)}, "Row 7 .* missing"),
        ({"labels": _with(LABELS, 7, "maybe")}, "Row 7 has the label 'maybe'"),
        ({"labels": _with(LABELS, 7, np.inf)}, "not finite"),
        ({"labels": _with(LABELS, 7, 2)}, "2 has 1"),
        ({"labels": ["1,200", "3,400"] * 20}, "decimals or thousands"),
        ({"labels": ["a", "b"] * 20, "kind": "ridge"}, "needs numbers"),
        ({"activations": STATES[:12], "labels": [0, 1] * 6}, "12 rows"),
        ({"activations": _with(STATES, (9, 1, 3), np.nan)}, "row 9 at layer 1 are not finite"),
        ({"activations": _with(STATES, (9, 0, 3), -np.inf)}, "row 9 at layer 0 are not finite"),
        ({"activations": np.ones((40, 3))}, "the rows form 1"),
        ({"activations": ["a text"] * 40}, "need `capture` first"),
        ({"groups": np.arange(40) % 4}, "the rows form 4"),
        ({"groups": [1, 2]}, "but 2 groups"),
        ({"groups": _with(np.arange(40), 5, np.nan)}, "Row 5 has no group"),
        ({"layers": [3]}, "do not number"),
        ({"embeddings": STATES[:30]}, "30 of embeddings"),
        ({"texts": ["a text"] * 39}, "but 39 texts"),
        ({"texts": ["a text"] * 39 + [None]}, "Row 39 of `texts`"),
        ({"C": 0}, "above zero"),
        ({"C": 1, "kind": "mass-mean"}, "no penalty"),
        ({"kind": "logistics"}, "Did you mean 'logistic'"),
        ({"shuffles": -1}, "whole number"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ip.InputError, match=message):
        ip.train_probes(**{"activations": STATES, "labels": LABELS} | change)


@pytest.fixture(scope="module")
def trained():
    model = tiny.model()
    return model, ip.train_probes(ip.capture(model, TEXTS, [3, 1], at="mean"), OPEN)


def test_a_probe_reads_new_text_as_it_was_trained(trained):
    model, probes = trained
    assert list(probes.scores["layer"]) == [3, 1]
    assert probes.scores[["shuffled", "embeddings"]].notna().all(axis=None)
    texts = ["Ocean 77 was open", "Ocean 77 was shut"]
    for layer in (1, 3):
        on_text = probes[layer].predict(model, texts)
        assert on_text[0] > on_text[1]
        assert_close(on_text, probes[layer].predict(ip.capture(model, texts, at="mean")), atol=1e-4, rtol=0)
        assert_close(
            on_text, probes[layer].predict(ip.capture(model, texts, [3, 1], "mean").clone()), atol=1e-4, rtol=0
        )


def test_token_scores_spell_the_text_and_average_to_its_score(trained):
    model, probes = trained
    table = probes.probe.token_scores(model, "Café 🌊 was open")
    assert "".join(table["token"]) == "Café 🌊 was open"
    assert table["score"].mean() == pytest.approx(
        probes.probe.outputs(ip.capture(model, "Café 🌊 was open", at="mean")).item(), abs=1e-3
    )


def test_a_probe_trained_on_chats_reads_a_text_as_a_message(model):
    chats, at = [[{"role": "user", "content": text}] for text in TEXTS], ip.Span(message=0, last=True)
    states = ip.capture(model, chats, 2, at)
    probe = ip.train_probes(states, OPEN, C=1, shuffles=0).probe
    assert_close(probe.predict(model, TEXTS), probe.predict(states), atol=1e-4, rtol=0)
    assert "".join(probe.token_scores(model, TEXTS[0])["token"]) == TEXTS[0]


def test_injecting_the_direction_raises_the_probes_score(trained):
    model, probes = trained
    moved = [ip.Trial(TEXTS[1], [ip.Inject(probes[1].direction(), 1, dose=dose)]) for dose in (-0.1, 0.1)]
    lower, higher = probes[1].outputs(ip.capture(model, moved, 1, "mean"))
    assert higher > lower
    with pytest.raises(ip.InputError, match="read at layer 1"):
        ip.capture(model, ip.Trial("a", [ip.Inject(probes[1].direction(), 2)]))


def test_a_saved_probe_is_the_same_and_is_refused_on_another_model(trained, tmp_path):
    model, probes = trained
    probes.probe.save(tmp_path / "p.safetensors")
    probe, other = ip.load_probe(tmp_path / "p.safetensors"), tiny.model(seed=1)
    assert (probe.classes, probe.origin) == ((False, True), probes.probe.origin)
    assert torch.equal(probe.predict(model, TEXTS), probes.probe.predict(model, TEXTS))
    for use in (
        lambda: probe.predict(other, TEXTS),
        lambda: probe.predict(ip.capture(other, TEXTS)),
        lambda: probe.token_scores(other, "a"),
        lambda: probes.transfer(ip.capture(other, TEXTS), OPEN),
    ):
        with pytest.raises(ip.InputError, match="other weights"):
            use()
    assert len(probe.predict(other, TEXTS, allow_foreign=True)) == len(TEXTS)
    with pytest.raises(ip.InputError, match="width 32"):
        probe.predict(torch.ones(3, 8), allow_foreign=True)
    with pytest.raises(ip.InputError, match="already exists"):
        probe.save(tmp_path / "p.safetensors")


def test_a_probe_of_a_bare_tensor_does_not_guess_its_layer(trained):
    model, _ = trained
    probe = ip.train_probes(ip.capture(model, TEXTS, [3])[:40], OPEN[:40], C=1, shuffles=0).probe
    with pytest.raises(ip.InputError, match="does not say which model and layers"):
        probe.predict(model, TEXTS, at="last")


@pytest.mark.parametrize(
    ("metadata", "message"),
    [(None, "not a probe"), ({"format": "introspection-probes-probe", "format_version": "2"}, "Upgrade")],
)
def test_other_files_are_refused(tmp_path, metadata, message):
    save_file({"weight": torch.ones(2)}, tmp_path / "p", metadata)
    with pytest.raises(ip.InputError, match=message):
        ip.load_probe(tmp_path / "p")


def test_transfer_scores_only_unseen_rows(trained):
    model, probes = trained
    texts = [text.replace("Door", "Ocean") for text in TEXTS]
    states = ip.capture(model, texts, at="mean")
    moved = probes.transfer(states, ["YES" if each else "no" for each in OPEN])
    assert moved.repeats == 30
    assert moved.estimate == pytest.approx(roc_auc_score(OPEN[:30], probes.probe.outputs(states)[:30, 0]))
    assert moved.low < moved.estimate <= moved.high
    assert probes.transfer(states, [not each for each in OPEN]).estimate == pytest.approx(1 - moved.estimate)
    with pytest.raises(ip.InputError, match="trained on False, True"):
        probes.transfer(states, ["a", "b"] * 30)


@pytest.mark.parametrize("at", ["last", "all"])
def test_training_from_disk_equals_training_in_memory(model, tmp_path, at):
    ip.capture(model, TEXTS, at=at, out=tmp_path)
    stored, kept = (
        ip.train_probes(tmp_path, OPEN, shuffles=2),
        ip.train_probes(ip.capture(model, TEXTS, at=at), OPEN, shuffles=2),
    )
    pd.testing.assert_frame_equal(stored.scores, kept.scores, atol=0.01)
    assert pd.Series(stored.folds).groupby(ip.load_activations(tmp_path).trial.numpy()).nunique().max() == 1
