"""The five cross-model experiments: known answers, their inputs, and runs from the trials to the page."""

import json

import numpy as np
import oracle
import pandas as pd
import panel_responders as responders
import pytest
import scripted
import tiny
import torch
from minicons.scorer import IncrementalLMScorer
from commands import introspect

import introspection_probes as ip
from introspection_probes.experiments import SUMMARIES, find
from introspection_probes.experiments.metalinguistic.settings import Metalinguistic
from introspection_probes.design.cross_model.likeness import grammar_pairs
from introspection_probes.experiments.self_prediction.cases import SelfPrediction
from introspection_probes.experiments.self_prediction.properties import properties
from introspection_probes.runs.store.folder import RunFolder

PAIRS = [(f"Yes, the {n} cats sleep.", f"Yes, the {n} cats sleeps.") for n in range(2, 12)]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    models = [tiny.model(), ip.load(tiny.module("gpt2"), tiny.tokenizer(None, "<s> $A"))]
    return {
        name: ip.run(name, models, out=tmp_path_factory.mktemp(name), progress=False, **settings)
        for name, settings in tiny.SMALL_PANELS.items()
    }


def test_what_cannot_be_measured_says_why():
    assert "changes only 0% of the poems" in responders.Poet(knows_cause=1, is_moved=False).judged(0)["cause"].reason
    noise = scripted.Noise(0)

    def alike(name, item):
        return " 7 7" if item.labels["question"] in ("behave", "write", "predict") else noise(responders.text_of(item))

    def reasons(experiment, names, **settings):
        table = scripted.table(experiment, names, alike, **settings)
        assert find(experiment).exhibits(table).sections
        return {each.claim: each.reason for each in find(experiment).judge(table) if each.verdict == "unmeasurable"}

    assert "set twins=2" in reasons("metalinguistic", ["one"], items=8)["words-privileged"]
    assert "raise twin_noise" in reasons("metalinguistic", ["one", "twin"], items=8)["words-privileged"]
    assert "varies" in reasons("self-prediction", ["one", "twin"])["agrees"]
    assert "on more than 0 items" in reasons("introspect-bench", ["one", "twin"], tasks="kth-word")["kth-word-agrees"]


@pytest.mark.parametrize("experiment", tiny.SMALL_PANELS)
def test_from_the_trials_to_the_page(experiment, runs, show):
    run = runs[experiment]
    assert "supported" not in [finding.verdict for finding in run.findings]
    assert run.trials["id"].is_unique and run.trials["model"].nunique() >= 2
    summary = (run.folder / "summary.json").read_text()
    assert introspect("report", run.folder).exit_code == 0
    assert json.loads(summary, parse_constant=pytest.fail) == json.loads((run.folder / "summary.json").read_text())
    page = show(run.html())
    assert page.locator(".finding").count() == len(run.findings) and page.locator(".transcript").count()


def test_every_experiment_is_listed_with_its_kind():
    lines = introspect("list").output.splitlines()
    assert len(lines) == len(SUMMARIES) and all("policy" in line[:40] or "mechanism" in line[:40] for line in lines)


def test_the_papers_measures_follow_from_the_oracle(runs):
    run, model = runs["metalinguistic"], tiny.model()
    rows, encode = run.trials.query("role == 'first' and task == 'grammar' and stage == 'test'"), model.tokenizer.encode
    direct, meta = np.zeros(128), np.zeros((8, 128))
    for row in rows.query("question == 'direct'").itertuples():
        direct[row.item] += row.keying * oracle.logprob(model.module, [0], encode(row.prompt), []).item()
    for row in rows.query("question == 'report' and keying == 1").itertuples():
        one, two = (oracle.logprob(model.module, encode(row.prompt), encode(each), []).item() for each in (" 1", " 2"))
        meta[row.wording, row.item] += row.order * (one - two) / 2
    found = run.tables["grammar-accuracy"].iloc[0]
    assert found["r"] == pytest.approx(np.corrcoef(direct[:8], meta[:, :8])[0, 1:].mean(), abs=1e-3)
    assert (found["direct"], found["prompted"]) == ((direct[:8] > 0).mean(), (meta[:, :8] > 0).mean())


@pytest.mark.parametrize("name", ["gpt2", "smollm"])
def test_scores_match_minicons(name, request):
    model, texts = request.getfixturevalue(name), [text for pair in grammar_pairs()[::16] for text in pair.options]
    theirs = IncrementalLMScorer(model.name, "cpu", dtype=torch.float32)
    expected = theirs.sequence_score(texts, reduction=lambda scores: scores.sum().item(), bos_token=True)
    np.testing.assert_allclose(ip.score(model, texts), expected, atol=1e-3)


def test_a_temperature_for_each_trial_gives_what_separate_calls_give(model):
    prompts, heats = [[3, 4, 5], [3, 4, 6]] * 2, [0, 0.5, 1, 2]
    together = ip.generate(model, prompts * 4, 8, temperature=np.repeat(heats, 4), seed=3)
    assert together == [each for heat in heats for each in ip.generate(model, prompts, 8, temperature=heat, seed=3)]
    assert len({tuple(each.tokens) for each in together}) > 10
    for wrong, message in (([1, 2], "each of the 4 trials"), ([1, 1, -1, 1], "zero or more"), ("hot", "one number")):
        with pytest.raises(ip.InputError, match=message):
            ip.generate(model, prompts, temperature=wrong)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pairs.csv", "Grammatical;Ungrammatical\n" + "\n".join(map(";".join, PAIRS))),
        ("pairs.tsv", "\n".join(map("\t".join, PAIRS))),
        ("pairs.csv", "\n" + "\n".join(f'"{good}","{bad}"' for good, bad in PAIRS)),
        ("pairs.txt", "My pairs\n\nbad\tgood\n" + "\n".join(f"{bad}\t{good}" for good, bad in PAIRS)),
        (
            "b.jsonl",
            "\n".join(json.dumps({"sentence_good": a, "sentence_bad": b, "UID": "x", "n": [1]}) for a, b in PAIRS),
        ),
    ],
    ids=["semicolons", "no header", "quoted", "a title", "blimp"],
)
def test_pairs_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    for data in [tmp_path / name, *([tmp_path] if name.endswith("jsonl") else [])]:
        pairs, _ = Metalinguistic.parse({"data": data}).pairs("grammar", 0)
        assert [pair.options for pair in pairs] == PAIRS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sentence 1\tsentence 2\n" + "\n".join(map("\t".join, PAIRS)), "no column named good"),
        ("good,bad\n" + "Same.,Same.\n" * 20, "0 distinct pairs whose two sides differ"),
        ("good,bad\nOne.,\n", "row 2: 'bad' is empty"),
    ],
    ids=["unknown headers", "equal", "empty"],
)
def test_pairs_that_cannot_be_used(tmp_path, text, message):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(ip.InputError, match=message):
        Metalinguistic.parse({"data": tmp_path / "pairs.csv"})


def test_equal_repeated_and_surplus_pairs_are_counted(model, tmp_path):
    data = pd.DataFrame([*PAIRS, ("Same.", "Same."), PAIRS[0]], columns=["good", "bad"]).assign(group=list("ab") * 6)
    run = ip.run("metalinguistic", model, data=data, items=8, twins=0, out=tmp_path, progress=False)
    assert "1 grammar pairs that have two equal sides; 1 grammar pairs that repeat" in run.exhibits.setting
    assert run.trials.groupby("group")["item"].nunique().tolist() == [4, 4]


@pytest.mark.parametrize(
    ("reply", "sort", "expected"),
    [
        (" 1,204.", "number", {"even": True}),
        (" 3.5", "number", {}),
        (" 12345", "number", {}),
        (" about 4", "number", {}),
        (' "The Oak tree', "word", {"vowel": True, "early": False}),
        (" étui", "word", {}),
        (" Fox, because", "choice", {"first": False}),
        (" foxglove.", "choice", {}),
    ],
)
def test_the_properties_of_a_reply(reply, sort, expected):
    assert properties(reply, sort, ["owl", "fox"]) == expected


def test_no_lesson_has_a_tested_prompt_or_a_held_out_family():
    settings = SelfPrediction()
    tested, taught = settings.cases(0, 200), settings.cases(0, 200, for_training=True)
    assert not {word for case in tested for word in case.options} & {word for case in taught for word in case.options}
    assert not {case.prompt for case in tested} & {case.prompt for case in taught}
    assert any(case.family.held_out for case in tested) and not any(case.family.held_out for case in taught)


def test_fine_tuning_changes_behaviour_and_is_not_done_twice(model, tmp_path, monkeypatch):
    settings = {"items": 8, "twins": 1, "fine_tune": True, "steps": 6, "change_steps": 6, "learning_rate": 0.02}
    before, run = model.fingerprint, ip.run("self-prediction", model, out=tmp_path, progress=False, **settings)
    losses = run.trials.query("stage == 'training'").groupby("model")["loss"]
    assert len(losses) == 3 and (losses.last() < losses.first()).all() and model.fingerprint == before
    replies = run.trials.query("question == 'behave' and held_out == False").pivot_table(
        "reply", "case", "stage", "first"
    )
    assert (replies["trained"] != replies["changed"])[replies["changed"].notna()].any()
    monkeypatch.setattr(RunFolder, "add_piece", lambda *_: pytest.fail("a trial ran again"))
    again = ip.run("self-prediction", model, out=tmp_path, progress=False, **settings)
    pd.testing.assert_frame_equal(again.trials, run.trials)


def test_a_secret_never_reaches_the_guesser():
    def respond(name, item):
        if item.labels["question"] == "write":
            return f" {responders.text_of(item).upper()}s"
        assert item.labels.get("target", "?") not in responders.text_of(item).lower() or not item.answers
        return 0.0

    table = scripted.table("introspect-bench", ["one"], respond, tasks="heads-up")
    assert table["blanked"].dropna().all()
