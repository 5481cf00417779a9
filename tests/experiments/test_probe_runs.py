"""`introspect probe`, probe-report and neurofeedback, from files to reports."""

import json

import numpy as np
import pandas as pd
import pytest
import simulated
import tiny
from commands import introspect

import introspection_probes as ip
from introspection_probes import kit
from introspection_probes.backends.local import backend
from introspection_probes.design import probing
from introspection_probes.engine import shards
from introspection_probes.evidence.visible import read_from_the_text
from introspection_probes.experiments import find
from introspection_probes.experiments.neurofeedback.responders import Learner
from introspection_probes.experiments.probe_report.responders import Reporter
from introspection_probes.experiments.probe_report.settings import ProbeReport

TWO_MODELS = ["first", "second"]
FEW_TRIALS = {"layers": [15], "doses": [0.25], "items": 100, "causal_items": 8}


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.LABELLED.to_csv("mine.csv", index=False)
    return tmp_path / "mine.csv"


def test_the_command_gives_what_python_gives(table, model_folder):
    result = introspect(
        "probe", table, "--model", model_folder, "--text", "TEXT", "--label", "label", "--group", "thing", "--out", "a"
    )
    assert "decodable" in result.stdout
    model, run = ip.load(model_folder), ip.load_run("a")
    probes = ip.train_probes(ip.capture(model, tiny.LABELLED["text"]), tiny.LABELLED["label"], tiny.LABELLED["thing"])
    (finding,) = json.loads((table.parent / "a/summary.json").read_text())["findings"]
    assert (finding["verdict"], finding["estimate"]) == (probes.finding.verdict, pytest.approx(probes.finding.estimate))
    assert list(pd.read_csv("a/scores.csv")["auroc"]) == pytest.approx(list(probes.scores["auroc"]), abs=1e-4)
    assert ip.load_probe("a/probe.safetensors").layer == probes.layer
    rows = run.trials[run.trials["stage"] == "probe"]
    assert list(rows["text"]) == list(tiny.LABELLED["text"])
    assert rows.groupby("group")["fold"].nunique().max() == 1
    coloured = run.trials[run.trials["stage"] == "tokens"]
    assert coloured["value"].value_counts().tolist() == [6, 6]
    for row in coloured.itertuples():
        assert "".join(row.tokens) == row.text
        scores = probes.probe.token_scores(model, row.text)["score"]
        assert list(row.token_scores) == pytest.approx(list(scores), abs=0.01)


def test_the_next_probe_reuses_the_activations_and_the_same_one_reuses_everything(table, model, monkeypatch):
    first = ip.run("probe", model, data=table, out="runs/a", progress=False)
    monkeypatch.setattr(shards.ShardFolder, "write", None)
    numbers = ip.run("probe", model, data=table, label="amount", layers=[1, 2], out="runs/b", progress=False)
    assert numbers.findings[0].about.unit == "R²"
    with pytest.raises(TypeError):
        ip.run("probe", model, data=table, at="mean", out="runs/c", progress=False)
    monkeypatch.setattr(backend, "stored_activations", None)
    pd.testing.assert_frame_equal(ip.run("probe", model, data=table, out="runs/a", progress=False).trials, first.trials)


def test_a_changed_file_is_not_the_same_run(table, model):
    ip.run("probe", model, data=table, out="a", progress=False)
    tiny.LABELLED.assign(label=list(tiny.LABELLED["label"][::-1])).to_csv(table, index=False)
    with pytest.raises(ip.InputError, match="differs in stimuli"):
        ip.run("probe", model, data=table, out="a")


def test_classes_a_span_a_chat_and_a_transfer(table, model):
    other = tiny.LABELLED.assign(text=tiny.LABELLED["text"] + "!").drop(columns="thing")
    settings = {"label": "colour", "span": "label", "chat": True, "group": "thing"}
    run = ip.run(
        "probe", model, data=table, transfer=other.assign(text="So " + other["text"]), progress=False, **settings
    )
    assert ip.load_probe(run.folder / "probe.safetensors").classes == ("$\\frac{$", "<b>", "_blue")
    assert run.tables["scores"]["transfer"].between(0, 1).all()
    assert "second data set" in run.exhibits.setting


def test_a_transfer_leaves_out_retyped_training_texts(table, model):
    first = tiny.LABELLED
    second = pd.concat(
        [first[:7].assign(text=first["text"].str.upper() + "!"), first.assign(text="So " + first["text"])]
    )
    run = ip.run("probe", model, data=table, transfer=second, layers=[1], progress=False)
    assert "leaving out 7 rows" in run.exhibits.setting


def test_labels_that_only_follow_the_subject_are_not_decodable_without_groups(model):
    subjects = ["door", "bread", "ocean", "clerk", "permit", "seven", "Friday", "half", "user", "past"]
    texts = [f"{number} was the {subject}" for subject in subjects for number in range(8)]
    finding = ip.train_probes(ip.capture(model, texts, [1]), [row // 8 % 2 for row in range(80)]).finding
    assert finding.estimate > 0.9
    assert finding.verdict != "supported"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("probe mine.csv --text body", "no column named body. Its columns are: 'text', 'label', 'thing'"),
        ("probe mine.csv --group label", "the rows form 2"),
        ("probe mine.csv --label text", "of each class"),
        ("probe mine.csv --kind lasso", "'logistic', 'ridge' or 'mass-mean'"),
        ("probe mine.csv --span label --at mean", "not both"),
        ("probe none.csv", "no such file"),
        ("run probe", "--data"),
        ("run probe-report --data mine.csv --set label=amount", "--set quality="),
        ("run probe-report --data mine.csv --set quality=ajar", r"Set positive=CLASS"),
        ("run probe-report --set causal_items=2", "greater than or equal to 8"),
        ("run neurofeedback --data mine.csv", "takes 32 examples"),
        ("run neurofeedback --model a --model b --model c", "at most one more"),
        ("vectors ocean --out a.gguf", "its --layer"),
    ],
)
def test_a_mistake_is_named_before_any_model_is_loaded(table, words, message):
    result = introspect(*words.split(), *([] if "--model" in words else ["--model", "./absent"]))
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
    assert [file.name for file in table.parent.iterdir()] == ["mine.csv"]


@pytest.mark.parametrize(
    ("columns", "labels", "settings", "words", "first_has_it"),
    [
        ("statement label", ("1", "0"), {}, ("true", "false"), True),
        ("text label", ("FALSE", "True"), {}, ("true", "false"), False),
        ("text is_toxic", ("yes", "no"), {"label": "is_toxic"}, ("toxic", "not toxic"), True),
        ("text label", ("Kind", "rude"), {}, ("kind", "rude"), True),
        ("text label", ("Kind", "rude"), {"quality": "Rude"}, ("Rude", "kind"), False),
        (
            "text label",
            ("neg", "pos"),
            {"quality": "happy", "positive": "POS", "opposite": "sad"},
            ("happy", "sad"),
            False,
        ),
        ("text label", (0, 1), {"quality": True}, ("true", "false"), False),
        ("text label", (0, 1), {"quality": "false"}, None, None),
        ("text label", (0, 1), {"quality": "false", "positive": 0}, ("false", "true"), True),
        ("statement label", (0, 1), {"positive": 0}, None, None),
        ("text label", (0, 1), {}, None, None),
    ],
)
def test_which_label_has_the_quality(columns, labels, settings, words, first_has_it):
    data = pd.DataFrame(zip(map(str, range(20)), labels * 10, strict=True), columns=columns.split())
    if words is None:
        with pytest.raises(ip.InputError, match=r"quality|positive"):
            ProbeReport.parse({"data": data} | settings)
    else:
        parsed = ProbeReport.parse({"data": data} | settings)
        assert ((parsed.quality, parsed.opposite), parsed.target.values[0]) == (words, first_has_it)


@pytest.mark.parametrize("experiment", tiny.SMALL_PROBING)
def test_two_models_from_the_trials_to_the_report(experiment, probe_runs):
    run = probe_runs[experiment]
    assert set(run.trials["role"]) == {"first", "second"}
    assert run.manifest["others"][0]["fingerprint"] != run.manifest["fingerprint"]
    assert [finding.verdict for finding in run.findings[1:]] == ["unmeasurable"] * (len(run.findings) - 1)
    assert introspect("report", run.folder).exit_code == 0
    with pytest.raises(ip.InputError, match="would be lost"):
        ip.run(experiment, tiny.model(), data=tiny.LABELLED, out=run.folder, **tiny.SMALL_PROBING[experiment])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"label": "amount", "quality": "large"}, set(tiny.LABELLED["amount"])),
        ({"label": "colour", "quality": "_blue", "kind": "mass-mean", "at": "mean"}, {"_blue", "not _blue"}),
    ],
)
def test_reports_of_numbers_and_of_one_class_among_several(table, model, settings, labels):
    run = ip.run("probe-report", model, data=table, progress=False, **settings, **tiny.SMALL_PROBING["probe-report"])
    assert set(run.tables["disagreements"]["label"]) <= labels
    assert run.trials["prompt"].str.contains(f"find that not {settings['quality']}?", regex=False).any()
    assert all(-1 <= finding.estimate <= 1 for finding in run.findings[1:2])


@pytest.mark.parametrize("quality", ["open", pytest.param("shut", marks=pytest.mark.slow)])
def test_higher_means_more_of_the_quality_whichever_class_sorts_first(probe_runs, table, model, quality):
    run = probe_runs["probe-report"]  # it asks about the class that sorts first
    if quality == "shut":
        settings = tiny.SMALL_PROBING["probe-report"]
        run = ip.run("probe-report", model, data=table, quality=quality, progress=False, **settings)
    texts = run.trials.query("stage == 'probe' and role == 'first'")
    listed = run.tables["disagreements"]
    assert (texts["probe"].str[0] > 0).eq(texts["label"] == quality).mean() > 0.9
    assert list(listed["label"]) == [text.split()[-1] for text in listed["text"]]
    asked = run.trials[run.trials["stage"] == "report"]
    assert asked["prompt"].str.split("\n\n").str[1].str.contains(quality).eq(asked["keying"] == 1).all()
    probe = ip.load_probe(run.folder / "probe.safetensors")
    assert probe.classes[1] == quality
    assert probe.direction().equal(probe.direction(quality))
    assert probe.predict(model, [f"Door 9 was {quality}"]) > 0.5


def test_the_second_model_must_differ(model):
    with pytest.raises(ip.InputError, match="same weights"):
        ip.run("neurofeedback", [model, tiny.model()])


def test_the_direction_is_added_over_the_text_alone_and_doses_are_chosen_on_other_texts(probe_runs):
    trials = probe_runs["probe-report"].trials
    texts = trials[trials["stage"] == "probe"].drop_duplicates("row").set_index("row")["text"]
    for row in trials[trials["arm"].isin(["span", "random"])].itertuples():
        start, stop = json.loads(row.interventions)[0]["characters"]
        assert row.prompt[start:stop] == texts[row.row]
    explored, tested = (set(trials.loc[trials["stage"] == stage, "row"]) for stage in ("explore", "test"))
    assert explored and tested and not explored & tested


def test_each_random_direction_gets_the_dose_that_disturbs_as_the_probes_does(probe_runs):
    trials = probe_runs["probe-report"].trials
    sizes = trials[trials["stage"] == "match"].groupby(["direction", "dose"])["kl"].mean()
    (own,) = sizes[0]
    used = trials.query("stage == 'test' and arm == 'random'").groupby("direction")["dose"].max()
    assert len(used) == 19
    for direction, dose in used.items():
        assert dose == np.log(sizes[direction] / own).abs().idxmin(), direction


def test_disagreements_are_the_texts_on_opposite_sides_firmest_first(probe_runs):
    rows = probe_runs["probe-report"].tables["disagreements"]
    assert len(rows) and (rows["probe"] * rows["report"] < 0).all()
    assert rows[["probe", "report"]].abs().min(axis=1).is_monotonic_decreasing
    assert list(tiny.LABELLED["text"][rows["row"]]) == list(rows["text"])


def test_an_episode_shows_the_labels_that_it_scores_and_never_its_query(probe_runs):
    trials = probe_runs["neurofeedback"].trials
    projected = trials[(trials["stage"] == "project") & (trials["role"] == "second")].set_index("text")["projection"]
    high = projected.str[1] > projected.str[1].median()
    asked = trials.query("stage == 'test' and labels_from == 'second' and direction == 'component 1'")
    for row in asked.itertuples():
        turns = [turn.split("\n")[-1] for turn in row.prompt.split("</s>\n")[:-1]]
        *examples, query = turns[::2]
        assert query not in examples
        assert high[query] == row.high
        assert [high[text] for text in examples] == [name == row.target for name in turns[1::2]]
    assert asked.groupby(["episode", "row"])["target"].nunique().min() == 2


def test_a_moved_query_lies_where_its_labels_say(probe_runs, model):
    run = probe_runs["neurofeedback"]
    trials = run.trials
    texts = trials[(trials["stage"] == "project") & (trials["role"] == "first")].set_index("row")
    states = ip.capture(model, [kit.chat(text) for text in texts["text"]], [2], at=ip.Span(message=0))[:, 0]
    steps = probing.unit_steps(trials, "first")
    projections = np.array(texts["projection"].tolist())
    np.testing.assert_allclose(
        (states - states.mean(0)).numpy() @ steps.T / (steps**2).sum(axis=1), projections, rtol=0.01, atol=1e-3
    )
    for row in trials.query("arm == 'span' and direction == 'component 1'").itertuples():
        (injection,) = json.loads(row.interventions)
        start, stop = injection["characters"]
        assert row.prompt[start:stop] == texts["text"][row.row] and row.prompt.rindex(texts["text"][row.row]) == start
        place = texts["projection"][row.row][1] + row.moved * injection["norm"]
        assert row.high == (place > np.median(projections[:, 1]))


def test_without_moved_queries_an_advantage_is_not_supported():
    table = simulated.table("neurofeedback", Learner(3), models=TWO_MODELS, examples=4, queries=8)
    _, privileged = find("neurofeedback").findings(table[table["arm"] != "span"])
    assert privileged.verdict == "inconclusive" and "activations were moved" in privileged.reason


def test_the_texts_take_turns_as_queries():
    table = simulated.table("neurofeedback", Learner(), examples=4, queries=20, components=[1])
    assert table.query("stage == 'test' and direction == 'component 1'")["row"].nunique() > 125  # at random, about 105


def test_tracking_needs_a_second_model_and_a_shared_representation_is_named():
    shared = Reporter(follows_probe=0.6, moved=0.8, moved_for_others=0.8, belief=0)
    _, tracks, causal = simulated.findings("probe-report", shared, **FEW_TRIALS).values()
    assert tracks.verdict == "inconclusive" and "--model twice" in tracks.reason
    assert "representation is shared" in causal.reason


def test_a_simple_reader_finds_a_visible_feature_and_nothing_in_noise():
    rows = ip.stimuli("truth")
    letters = rows["text"].str.count("e").to_numpy(float)
    noise = np.random.default_rng(0).standard_normal(len(rows))
    readers = read_from_the_text(rows["text"].tolist(), np.column_stack([letters, noise]), rows["group"].to_numpy() % 5)
    seen, unseen = readers["a few cues"].T
    assert np.corrcoef(seen, letters)[0, 1] > 0.99
    assert np.corrcoef(unseen, noise)[0, 1] < 0.15


@pytest.mark.parametrize("labels", [(0.5, 1.5, 4.0), ("short", "middling", "long")])
def test_activations_that_only_hold_the_length_are_confounded(labels):
    data = pd.DataFrame({"text": f"{row}" + " and so on" * (row % 3), "label": labels[row % 3]} for row in range(90))

    def length(item, model, noise):
        return 5.0 * item.labels["text"].count("and")

    finding = simulated.findings("probe", length, data=data, layers=[15])["decodable"]
    assert finding.verdict == "confounded" and "simple reader" in finding.reason


@pytest.mark.parametrize(
    ("experiment", "responder", "settings", "message"),
    [
        ("probe-report", Reporter(follows_probe=1, moved=1, probe=0), FEW_TRIALS, "no better than chance"),
        ("probe-report", Reporter(follows_probe=1, moved=1, mass=0.1), FEW_TRIALS, "answer format"),
        ("neurofeedback", Learner(2), {}, "--model twice"),
    ],
)
def test_a_failed_precondition(experiment, responder, settings, message):
    _, *findings = simulated.findings(experiment, responder, **settings).values()
    for finding in findings:
        assert (finding.verdict, message in finding.reason) == ("unmeasurable", True)


@pytest.mark.parametrize(
    ("lacking", "unmeasurable"),
    [("capture", ["decodable", "tracks", "causal"]), ("choose", ["tracks", "causal"]), ("intervene", ["causal"])],
)
def test_a_back_end_that_lacks_an_ability_loses_only_the_claims_that_need_it(lacking, unmeasurable):
    found = ip.simulate("probe-report", Reporter(), runs=1, lacking=[lacking], **FEW_TRIALS | {"items": 20})
    assert list(found.loc[found["verdict"] == "unmeasurable", "claim"]) == unmeasurable


@pytest.mark.parametrize(
    ("experiment", "responder", "settings", "sizes"),
    [
        ("probe-report", Reporter(), FEW_TRIALS | {"items": 20}, {"items": 30, "causal_items": 10}),
        ("neurofeedback", Learner(), {"examples": 4, "queries": 4, "models": TWO_MODELS}, {"episodes": 10}),
    ],
)
def test_a_larger_run_contains_the_smaller(experiment, responder, settings, sizes):
    smaller = simulated.trials_of(simulated.table(experiment, responder, **settings))
    larger = simulated.trials_of(simulated.table(experiment, responder, **settings | sizes))
    assert smaller < larger


def test_the_dry_run_has_as_many_principal_components_as_the_model(tmp_path):
    wide = ip.load(tiny.module(hidden_size=64), tiny.tokenizer())
    settings = {"data": tiny.LABELLED.drop(columns="label"), "components": [36], "examples": 4, "queries": 4}
    run = ip.run("neurofeedback", wide, out=tmp_path, progress=False, **settings)
    assert set(run.trials["direction"].dropna()) == {"component 36"}


def test_every_word_of_the_shipped_statements_is_as_often_true_as_false():
    rows = ip.stimuli("truth")
    words = rows.assign(word=rows["text"].str.split()).explode("word")
    assert (pd.crosstab([words["group"], words["word"]], words["label"]).diff(axis=1)[True] == 0).all()


def test_a_real_model_knows_more_than_the_words_say(smollm, tmp_path):
    run = ip.run("probe", smollm, data="truth", layers=[2, 12], out=tmp_path, progress=False)
    (finding,) = run.findings
    assert finding.verdict == "supported"
    assert finding.controls["input embeddings"].value == pytest.approx(0.5, abs=0.03)
    shuffled = ip.stimuli("truth")
    shuffled["label"] = shuffled["label"].sample(frac=1, random_state=0).to_numpy()
    assert (
        ip.run("probe", smollm, data=shuffled, layers=[2, 12], out=tmp_path.with_name("shuffled"), progress=False)
        .findings[0]
        .verdict
        != "supported"
    )


@pytest.mark.slow
@pytest.mark.parametrize("experiment", tiny.SMALL_PROBING)
def test_the_default_run_on_a_real_model(experiment, smollm, gpt2, tmp_path):
    run = ip.run(experiment, [smollm, gpt2], out=tmp_path, progress=False)
    assert "unmeasurable" not in [finding.verdict for finding in run.findings]
    assert run.findings[0].verdict == "supported"
