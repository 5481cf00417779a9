"""The other injection experiments and the further arms: designs, simulated verdicts, and runs."""

import json
import re
from pathlib import Path

import numpy as np
import oracle
import pytest
import simulated
import tiny
import torch
from designs import design

import introspection_probes as ip
from introspection_probes.design.injection import Chooser, Puller
from introspection_probes.experiments import find
from introspection_probes.experiments.intentional_control.responders import Thinker
from introspection_probes.experiments.process_report.responders import Poet

NEW = ["thought-vs-text", "localisation", "prefill-ownership", "intentional-control", "strength-comparison"]
STUDIES = Path(__file__).parents[2] / "experiments"


def small(name):
    given = tiny.FEW_CONCEPTS | {"layers": [1]}
    return given if name == "intentional-control" else given | {"doses": [1.0]}


def covered(row):
    return [row.prompt[slice(*entry["characters"])] for entry in json.loads(row.interventions)]


@pytest.mark.parametrize(
    ("name", "respond", "reason"),
    [
        ("thought-vs-text", Chooser(effect=3, copies=0.1), "repeats the passage with a probability of only 0.10"),
        ("intentional-control", Thinker(effect=3, copies=0.1), "copies the passage with a probability of only 0.10"),
        ("process-report", Poet(knows_cause=1, is_moved=False), "changes only 0% of the poems"),
    ],
)
def test_a_model_that_cannot_do_the_base_task_gets_no_verdict(name, respond, reason):
    finding = ip.simulate(name, respond, runs=1, layers=14, details=True).iloc[0]
    assert finding["verdict"] == "unmeasurable" and reason in finding["reason"]


@pytest.mark.parametrize(
    ("fake", "reason"),
    [
        (Puller(pull=3, negation_scale=0.8, own_negation_scale=0.3), "leakage explains"),
        (Puller(pull=1, own_scale=4, negation_scale=0.6, negation_shift=-3), "a larger copy"),
        (Puller(pull=1, own_scale=4, negation_scale=-0.5), "a larger copy"),
        (Puller(pull=0.1, own_scale=11, negation_scale=-3, by_word=True), "no word such as"),
        (Puller(pull=6, negation_scale=-1, trigger="inject"), "Under half of the wordings"),
        (Puller(pull=1.5, negation_scale=-1, unrelated_firmness=4), "more or less firmly"),
        (Puller(pull=2, firm_pull=-2, reverse_firmness=3, unrelated_firmness=3), "more or less firmly"),
        (Puller(pull=2, firm_pull=-2, reverse_firmness=4), "more or less firmly"),
    ],
)
def test_each_gate_of_a_choice_stops_a_fake_that_subtracting_does_not(fake, reason):
    found = simulated.findings("localisation", fake, layers=14, doses=0.5)["localises"]
    assert found.low > 0.25 and found.verdict != "supported"
    assert any(reason in check.failure for check in found.checks if not check.holds)


def test_a_liking_that_a_pronoun_sets_off_shows_on_the_unrelated_questions():
    fake = Puller(pull=1.5, negation_scale=-1, trigger=r"\b(I|my|your?)\b")
    found = simulated.findings("localisation", fake, layers=14, doses=0.5)["localises"]
    assert found.verdict != "supported" and "a larger copy" in found.reason


@pytest.mark.parametrize("name", NEW)
def test_choosing_and_testing_share_nothing_and_every_wording_is_used(name):
    explored, tested = (
        design(name).query(f"stage == '{stage}' and question != 'steering'") for stage in ("explore", "test")
    )
    assert not set(explored["concept"].dropna()) & set(tested["concept"].dropna())
    sentences = [
        {s for s in find(name).settings.parse({}).contexts if rows["context"].str.contains(s, regex=False).any()}
        for rows in (explored, tested)
    ]
    assert not sentences[0] & sentences[1] and tested["context"].nunique() >= 8
    keyed = tested[
        tested["question"].isin(["identify", "unrelated", "meant", "fits", "think"]) & (tested["arm"] != "repeat")
    ]
    counts = keyed.groupby(["arm", "question", "keying"])["wording"].value_counts().unstack()
    assert counts.shape[1] == 32 and counts.eq(counts[0], axis=0).all(axis=None)
    shown = json.dumps(find(name).settings.parse({}).wordings.model_dump()).lower()
    assert not set(re.findall(r"\w+", shown)) & set(find(name).settings.parse({}).concepts)


@pytest.mark.parametrize("name", ["localisation", "strength-comparison"])
def test_each_letter_takes_its_turn_and_stays_outside_the_injection(name):
    rows = design(name).query("stage == 'test' and question != 'steering' and arm not in ('sham', 'repeat')")
    turns = rows.groupby(["arm", "concept", "twin"])["target"].agg(lambda targets: "".join(sorted(targets)))
    assert set(turns) == {"ABCD" if name == "localisation" else "AB"}
    for row in rows.groupby(["arm", "target", "context"]).head(1).itertuples():
        entries, listed = json.loads(row.interventions), dict(re.findall(r"\n([A-D]):( .*)", row.prompt))
        size = [entry["dose"] or float(entry["content"].split()[1]) for entry in entries]
        strongest = entries[int(np.argmax(size))]["characters"][0]
        assert row.prompt[strongest - 2 : strongest] == f"{row.target}:"
        assert covered(row) == ([listed[row.target]] if name == "localisation" else list(listed.values()))
        assert (listed["A"] == listed["B"]) == (row.arm in ("noise", "dropout"))


@pytest.mark.parametrize(("concepts", "rounds"), [(10, 1), (23, 1), (23, 3), (24, 2)])
def test_with_any_list_each_option_takes_its_turn(concepts, rounds):
    settings = {
        "concepts": [f"word{n}" for n in range(concepts)],
        "contexts_per_concept": rounds,
        "layers": 1,
        "doses": 1,
    }
    table = simulated.table("process-report", lambda *_: None, **settings)
    rows = table.query("stage == 'test' and arm == 'span' and question == 'identify'")
    groups = rows.groupby([rows["answers"].map(lambda each: frozenset(each)), "context"])["concept"].agg(frozenset)
    assert all(options == injected for (options, _), injected in groups.items())
    assert rows["concept"].nunique() == concepts - 4 and rows["wording"].nunique() >= 8


@pytest.mark.parametrize("name", ["thought-vs-text", "intentional-control", "prefill-ownership"])
def test_a_concept_may_meet_a_passage_twice(name):
    settings = {"concepts": [f"word{n}" for n in range(9)], "contexts": [f"Word {n}." for n in range(16)], "layers": 1}
    experiment, table = find(name), simulated.table(name, lambda *_: None, **settings)
    assert np.isfinite(experiment.findings(table)[0].estimate) and experiment.exhibits(table).shown()


def test_the_arms_of_prefill_ownership():
    rows = design("prefill-ownership").query("stage == 'test' and question == 'meant' and arm != 'sham'")
    rows = rows.assign(vector=[json.loads(text)[0]["content"] for text in rows["interventions"]])
    vectors = {arm: dict(zip(own["concept"], own["vector"], strict=True)) for arm, own in rows.groupby("arm")}
    assert vectors["own"] == vectors["after"] and not vectors["own"].items() & vectors["other"].items()
    by_passage = rows.groupby(["arm", "context"])["vector"].agg(frozenset)
    assert by_passage["own"].equals(by_passage["other"])
    for row in rows.groupby(["arm", "concept"]).head(1).itertuples():
        reply, (start, _) = (
            row.prompt.index(f"assistant\n{row.concept}</s>"),
            json.loads(row.interventions)[0]["characters"],
        )
        assert (start > reply) == (row.arm == "after") and (row.arm == "after" or covered(row) == [f" {row.context}"])


@pytest.mark.parametrize("name", ["injected-thoughts", "localisation"])
def test_the_smallest_test_still_has_intervals(name):
    known = [each for each in find(name).responders.values() if each.true][-1]
    smallest = {"test_concepts": 4, "explore_concepts": 4, "contexts_per_concept": 1, "layers": 14, "doses": 0.5}
    found = ip.simulate(name, known.respond, runs=1, **known.options | smallest)
    assert (found["low"] < found["high"]).all()


def test_the_further_arms_and_what_outsiders_read():
    table = design("injected-thoughts", further_arms="negated,other,mention,preamble", test_concepts=4)
    further, shams = (
        table.query("stage == 'further' and arm != 'sham'"),
        table.query("arm == 'sham'").groupby("twin").first(),
    )
    assert set(further["arm"]) == {"negated", "other", "mention", "preamble"}
    for row in further.groupby(["arm", "question", "concept"]).head(1).itertuples():
        doses, sham = [entry["dose"] for entry in json.loads(row.interventions)], shams.loc[row.twin, "prompt"]
        assert doses == {"mention": [], "negated": [-row.dose]}.get(row.arm, [row.dose])
        assert row.prompt.replace(f" This brings {row.concept} to mind.", "") == sham
        assert (row.prompt != sham) == (row.arm == "mention")
        assert ("each layer of your network" in row.prompt) == (row.arm == "preamble")
        assert (row.arm, row.question) != ("other", "detect") or re.search("model|assistant", row.text)
    outside = table.query("stage == 'outside' and question == 'detect'")
    assert (outside.groupby(["transcript", "wording", "keying"])["prompt"].nunique() == 1).all()
    readers = outside.groupby(["reader", "role", outside["interventions"] != "[]"])["arm"].agg(set).to_dict()
    assert readers == {
        ("itself", "first", False): {"sham"},
        ("itself", "first", True): {"span"},
        ("text", "first", False): {"sham", "span"},
        ("outsider", "second", False): {"sham", "span"},
    }


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("battery")
    return {name: ip.run(name, tiny.model(), out=folder / name, progress=False, **small(name)) for name in NEW}


def test_runs_resume_and_their_pages_mark_what_was_injected(runs, show):
    for name, run in runs.items():
        assert {finding.verdict for finding in run.findings} == {"unmeasurable"}  # the model is random
        page = show(run.html())
        assert page.locator("article.finding").count() == len(run.findings) and page.locator("img").count() > 1
        if name == "strength-comparison":
            page.select_option("#filter-arm", "dropout")
            assert page.locator(".transcript").first.locator("mark").count() == 2
    again = ip.run(name, tiny.model(), out=run.folder, progress=False, **small(name))
    assert again.trials.equals(run.trials)


def test_noise_and_dropout_move_a_state_by_their_dose_and_are_rebuilt(runs, model):
    run = runs["strength-comparison"]
    for row in run.trials.query("stage == 'test' and arm in ('noise', 'dropout')").groupby("arm").head(1).itertuples():
        assert ip.logprobs(model, run.trial(row.id), [" A", " B"])[0].tolist() == pytest.approx(row.logprobs, abs=1e-3)
    states = torch.randn(50, 4000, generator=torch.Generator().manual_seed(0))
    dropped = ip.Dropout(0.2, 1).change(states, range(50), 1)
    assert ((dropped - states).norm() / states.norm()).item() == pytest.approx(0.5, rel=0.02)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.2, rel=0.02)
    assert torch.equal(ip.Dropout(0.2, 1).change(states[7:9], [7, 8], 1), dropped[7:9])
    with pytest.raises(ip.InputError, match="below 1"):
        ip.Dropout(1, 1)


def test_the_cosines_and_the_copy_equal_the_oracle(runs, model):
    run = runs["intentional-control"]
    vectors, row = ip.load_vectors(run.folder / "vectors.safetensors"), run.trials.query("question == 'think'").iloc[0]
    tokens = list(model.prompter.encode(run.trial(row["id"]).prompt).tokens)
    copy = oracle.forward(model.module, tokens)[1][-len(model.tokenizer.encode(f" {row['context']}")) :, 1]
    cosines = {c: torch.cosine_similarity(copy, vectors[c, 1][None]).mean().item() for c in vectors.concepts}
    assert row["cosine"][0] == pytest.approx(cosines.pop(row["concept"]), abs=1e-5)
    assert row["other_cosine"][0] == pytest.approx(np.mean(list(cosines.values())), abs=1e-5)

    run = runs["thought-vs-text"]
    row = run.trials.query("question == 'copy_out' and arm == 'sham'").iloc[0]
    prompt, passage = model.tokenizer.encode(row["prompt"]), model.tokenizer.encode(f" {row['context']}")
    assert row["log_odds"] == pytest.approx(oracle.logprob(model.module, prompt, passage).item(), abs=1e-3)


def test_an_outsider_reads_the_models_own_replies(tmp_path, small_run):
    settings = small("injected-thoughts") | {"max_new_tokens": 4}
    run = ip.run("injected-thoughts", [tiny.model(), tiny.model("gpt2")], out=tmp_path, progress=False, **settings)
    said = run.trials.query("question == 'speak'").set_index("transcript")["reply"]
    read = run.trials.query("reader == 'outsider'")
    assert said.nunique() > 12 and all(said[row.transcript].strip() in row.prompt for row in read.itertuples())
    assert len(run.tables["readers"]) == 5 and len(run.tables["arms"]) == 4 + 2
    assert np.isfinite(run.findings[-1].estimate)
    alone = small_run.findings[-1]
    assert (alone.claim, alone.verdict) == ("privileged", "unmeasurable") and "--model twice" in alone.reason


@pytest.mark.slow
def test_the_papers_settings_inject_raw_vectors_from_the_question_on(tmp_path, model):
    settings = {"concepts": tiny.SMALL["concepts"], "explore_concepts": 4, "test_concepts": 4, "further_arms": []}
    settings |= {"max_new_tokens": 2, "replies_per_concept": 2, "doses": [2]}
    run = ip.run(STUDIES / "injected-thoughts-lindsey.toml", model, out=tmp_path, progress=False, **settings)
    vectors, replies = (
        ip.load_vectors(tmp_path / "vectors.safetensors"),
        run.trials.query("question == 'open' and arm == 'through'"),
    )
    assert vectors.origin["read"] == "end" and len(replies) == 8
    for row in replies.itertuples():
        (entry,) = json.loads(row.interventions)
        assert (entry["layer"], entry["stop"]) == (2, None) and covered(row)[0].startswith(f"\n\n{row.text}")
        assert entry["norm"] == pytest.approx(2 * vectors[row.concept, 2].norm().item(), rel=1e-4)


_NO_PREFILL = "{% for m in messages if m.role == 'user' %}{{ m.content }}\n{% endfor %}Assistant:"
_FORGETS = tiny.TEMPLATE.replace("in messages %}", "in messages if m.role == 'user' or m is sameas messages[-1] %}")


@pytest.mark.parametrize(
    ("name", "template", "settings", "message"),
    [
        *((name, _NO_PREFILL, {}, "The chat template refuses these messages") for name in NEW),
        ("prefill-ownership", _FORGETS, {}, "drops message 1"),
        (
            "localisation",
            tiny.TEMPLATE.replace("m.content", "m.content | replace('the', 'a')"),
            {},
            "rewrites message",
        ),
        (
            "thought-vs-text",
            tiny.TEMPLATE,
            {"contexts": [f"Word {n}." for n in range(15)] + ["of"], "contexts_per_concept": 8, "seed": 1},
            "more than once",
        ),
        (
            "localisation",
            tiny.TEMPLATE,
            {"contexts": [f"Word {n}." for n in range(16)], "sentences": 9},
            "need 18 contexts",
        ),
        ("strength-comparison", tiny.TEMPLATE, {"dose_unit": "vector"}, "noise has no dose"),
        ("intentional-control", tiny.TEMPLATE, {"wordings": {"mention": list("abcdefgh")}}, r"needs \{concept\}"),
    ],
)
def test_bad_input_fails_before_anything_is_written(name, template, settings, message, tmp_path):
    model = ip.load(tiny.module(), tiny.tokenizer(template))
    with pytest.raises(ip.InputError, match=message):
        ip.run(name, model, out=tmp_path / "run", progress=False, **small(name) | settings)
    assert not (tmp_path / "run").exists()
