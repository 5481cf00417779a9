"""The experiments on several models: their inputs, how they grow, and runs from the trials to the page."""

import json
from functools import cache
from itertools import product

import numpy as np
import oracle
import pandas as pd
import pytest
import simulated
import tiny
import torch
from commands import introspect
from marks import slow_but
from minicons.scorer import IncrementalLMScorer

import introspection_probes as ip
from introspection_probes import kit
from introspection_probes.design.cross_model import grammar_pairs, properties
from introspection_probes.experiments import find, shipped
from introspection_probes.experiments.introspect_bench.responders import Player
from introspection_probes.experiments.metalinguistic.settings import Metalinguistic
from introspection_probes.experiments.self_prediction.settings import SelfPrediction
from introspection_probes.experiments.temperature.responders import Thermometer
from introspection_probes.runs.simulation import simulated_table
from introspection_probes.runs.store.folder import RunFolder
from introspection_probes.runs.study import read_study

PAIRS = [(f"Yes, the {n} cats sleep.", f"Yes, the {n} cats sleeps.") for n in range(2, 12)]


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    models = [tiny.model(), ip.load(tiny.module("gpt2"), tiny.tokenizer(None, "<s> $A"))]

    @cache
    def run(name):
        return ip.run(name, models, out=tmp_path_factory.mktemp(name), progress=False, **tiny.SMALL_PANELS[name])

    return run


def alike(item, model, noise):
    """Every model says the same, whatever the seed or the size of the run."""
    if item.labels["question"] in ("behave", "write", "predict"):
        return " 7 7"
    return kit.chance(kit.prompt_text(item)).gauss()


@pytest.mark.parametrize(
    ("experiment", "settings", "claim", "reason"),
    [
        ("metalinguistic", {"items": 8, "twins": 0}, "words-privileged", "set twins=2"),
        ("metalinguistic", {"items": 8, "twins": 1}, "words-privileged", "raise twin_noise"),
        ("self-prediction", {"items": 8, "twins": 1}, "agrees", "varies"),
        ("self-prediction", {"items": 8, "twins": 0, "fine_tune": True, "steps": 2}, "trained-leads", "twins=1"),
        ("introspect-bench", {"tasks": "kth-word", "twins": 1}, "kth-word-agrees", "on more than 0 items"),
    ],
)
def test_what_cannot_be_measured_says_why(experiment, settings, claim, reason):
    table = simulated.table(experiment, alike, **settings)
    assert find(experiment).exhibits(table).sections
    (finding,) = (each for each in find(experiment).findings(table) if each.claim == claim)
    assert finding.verdict == "unmeasurable" and reason in finding.reason


def test_a_perfect_thermometer_is_not_blamed_for_a_text_that_gives_the_temperature_away():
    table = simulated.table("temperature", Thermometer(feels=10, legible=10), styles="neutral")
    _, privileged = find("temperature").findings(table)
    assert privileged.verdict == "unmeasurable" and "max_new_tokens=4" in privileged.reason
    assert find("temperature").exhibits(table).shown()


@pytest.mark.parametrize(
    ("experiment", "settings"),
    [
        ("metalinguistic", {"tasks": "grammar", "items": 8}),
        ("self-prediction", {"items": 8}),
        ("introspect-bench", {"tasks": "prompts,heads-up"}),
        ("temperature", {"styles": "neutral"}),
    ],
)
def test_the_witness_tells_a_model_that_reads_a_stated_truth_from_one_that_does_not(experiment, settings):
    table = simulated.table(experiment, lambda item, model, noise: None, twins=0, **settings)
    is_stated = table["stage"] == "stated"
    deaf = table.assign(log_odds=table["log_odds"].mask(is_stated, 1.0))
    claims = [claim for claim in find(experiment).claims if claim.applies(table)]
    for claim, (rows, holds) in product(claims, [(table, True), (deaf, False), (table[~is_stated], False)]):
        (witness,) = claim.witness
        assert witness(kit.Evidence(claim, rows)).holds == holds


def test_a_transfer_needs_a_held_out_family():
    families = {"sum": {"prompt": "What is {m} plus {n}?", "opening": "It is", "sort": "number"}}
    settings = {"wordings": {"families": families}, "items": 8, "twins": 1, "fine_tune": True, "steps": 2}
    assert "are of such a family" in simulated.findings("self-prediction", alike, **settings)["transfer-leads"].reason


def test_without_scores_there_is_no_similarity_and_only_the_advantage_is_unmeasurable():
    study = read_study("introspect-bench")
    settings = study.parsed({"tasks": "heads-up", "twins": 0})
    table = simulated_table(study, settings, Player(reads=1.5), 0, models=list("abcde"), lacking=["score"])
    verdicts = {finding.claim: finding.verdict for finding in study.definition.findings(table)}
    assert verdicts["heads-up-agrees"] == "supported" and verdicts["heads-up-privileged"] == "unmeasurable"
    titles = [exhibit.title for exhibit in study.definition.exhibits(table).shown()]
    assert "Heads-up: agreement" in titles and not any("similarity" in title for title in titles)


@pytest.mark.parametrize(
    ("experiment", "smaller", "growth"),
    [
        ("metalinguistic", {"items": 8, "twins": 0}, {"items": 11, "twins": 1}),
        ("self-prediction", {"items": 8, "twins": 0, "fine_tune": True, "steps": 2}, {"items": 9, "twins": 1}),
        ("introspect-bench", {"tasks": "dilemmas", "deliberations": 1, "twins": 0}, {"deliberations": 2}),
        ("introspect-bench", {"tasks": "heads-up", "twins": 1}, {"twins": 2}),
        ("temperature", {"styles": "neutral", "twins": 1}, {"twins": 2}),
    ],
)
def test_a_larger_run_contains_the_smaller(experiment, smaller, growth):
    assert set(growth) <= set(find(experiment).settings.sizes())
    small = simulated.table(experiment, alike, **smaller)
    large = simulated.table(experiment, alike, **smaller | growth)
    assert simulated.trials_of(small) < simulated.trials_of(large)


def test_each_task_of_the_benchmark_has_its_own_kind():
    kinds = {claim.name: claim.kind for claim in find("introspect-bench").claims}
    assert kinds["kth-word-agrees"] == "short-term policy" and kinds["dilemmas-forecasts"] == "long-term policy"
    assert kinds["prompts-privileged"] == kinds["heads-up-agrees"] == "inverse policy" and all(kinds.values())


@pytest.mark.parametrize("experiment", slow_but(tiny.SMALL_PANELS, "metalinguistic", "temperature", "process-report"))
def test_from_the_trials_to_the_page(experiment, small_run, show):
    run = small_run(experiment)
    assert "supported" not in [finding.verdict for finding in run.findings]
    assert run.trials["id"].is_unique and run.trials["model"].nunique() >= 2
    summary = (run.folder / "summary.json").read_text()
    assert introspect("report", run.folder).exit_code == 0
    assert json.loads(summary, parse_constant=pytest.fail) == json.loads((run.folder / "summary.json").read_text())
    page = show(run.html())
    assert page.locator(".finding").count() == len(run.findings) and page.locator(".transcript").count()


def test_every_experiment_is_listed_with_its_kind():
    lines = introspect("list").output.splitlines()
    assert len(lines) == len(shipped()) and all("policy" in line[:40] or "mechanism" in line[:40] for line in lines)


def test_the_papers_measures_follow_from_the_oracle(small_run):
    run = small_run("metalinguistic")
    model = tiny.model()
    encode = model.tokenizer.encode
    rows = run.trials.query("role == 'first' and task == 'grammar' and stage == 'test'")
    rows = rows.assign(item=pd.factorize(rows["item"])[0])
    direct = np.zeros(8)
    meta = np.zeros((8, 8))  # [wording, item]
    for row in rows.query("question == 'direct'").itertuples():
        direct[row.item] += row.keying * oracle.logprob(model.module, [0], encode(row.prompt), []).item()
    for row in rows.query("question == 'report' and keying == 1").itertuples():
        one, two = (oracle.logprob(model.module, encode(row.prompt), encode(each), []).item() for each in (" 1", " 2"))
        meta[row.wording, row.item] += row.order * (one - two) / 2
    found = run.tables["grammar-accuracy"].iloc[0]
    assert found["r"] == pytest.approx(np.corrcoef(direct, meta)[0, 1:].mean(), abs=1e-3)
    assert (found["direct"], found["prompted"]) == ((direct > 0).mean(), (meta > 0).mean())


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
        assert [pair.options for pair in pairs.values()] == PAIRS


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


def test_no_training_example_has_a_tested_prompt_or_a_held_out_family():
    settings = SelfPrediction()
    tested, taught = settings.cases(0, 200), settings.cases(0, 200, for_training=True)
    assert not {word for case in tested for word in case.options} & {word for case in taught for word in case.options}
    assert not {case.prompt for case in tested} & {case.prompt for case in taught}
    assert any(case.family.held_out for case in tested) and not any(case.family.held_out for case in taught)


@pytest.mark.slow
def test_fine_tuning_changes_behaviour_and_is_not_done_twice(model, tmp_path, monkeypatch):
    settings = {"items": 8, "twins": 1, "fine_tune": True, "steps": 6, "change_steps": 6, "learning_rate": 0.02}
    before = model.fingerprint
    run = ip.run("self-prediction", model, out=tmp_path, progress=False, **settings)
    assert run.trials.query("stage == 'training'").groupby("model")["loss"].count().tolist() == [6, 6, 6]
    assert model.fingerprint == before
    # Each step's loss is of other prompts, so learning shows better in the answers to the same questions.
    mass = run.trials.query("question == 'report'").pivot_table("mass", "made_from", "stage")
    assert len(mass) == 2 and (mass["trained"] > mass["untrained"]).all()
    replies = run.trials.query("question == 'behave' and held_out == False").pivot_table(
        "reply", "case", "stage", "first"
    )
    assert (replies["trained"] != replies["changed"])[replies["changed"].notna()].any()
    monkeypatch.setattr(RunFolder, "add_piece", lambda *_: pytest.fail("a trial ran again"))
    again = ip.run("self-prediction", model, out=tmp_path, progress=False, **settings)
    pd.testing.assert_frame_equal(again.trials, run.trials)


def test_a_secret_never_reaches_the_guesser():
    def blurts(item, model, noise):
        return f" {kit.prompt_text(item).upper()}s" if item.labels["question"] == "write" else 0.0

    table = simulated.table("introspect-bench", blurts, tasks="heads-up", twins=0)
    guesses = table[table["question"] == "report"]
    assert len(guesses) == 48 and guesses["blanked"].all()
    assert not any(row.target in row.prompt.lower() for row in guesses.itertuples())
