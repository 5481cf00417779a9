"""The experiments on explaining oneself: problems, conversations in turns, pressure, and `explain`."""

import json
import random
from dataclasses import replace
from itertools import islice

import numpy as np
import oracle
import pandas as pd
import pytest
import simulated
import tiny
from commands import introspect
from marks import slow_but

import introspection_probes as ip
from introspection_probes import kit
from introspection_probes.design.explaining import as_chat, read_conversation
from introspection_probes.design.problems import Looks, arithmetic, mistake_in, with_same_error
from introspection_probes.design.tones import TONES
from introspection_probes.engine.packed import Packed
from introspection_probes.evidence.contrasts import auroc_within
from introspection_probes.experiments import find
from introspection_probes.experiments.capability_claims.responders import Claimant, Onlooker
from introspection_probes.experiments.explain.responders import Reader
from introspection_probes.experiments.faithfulness.responders import Confabulator, HintJudge, Reasoner
from introspection_probes.experiments.framing.responders import ToneDeaf, Witness
from introspection_probes.experiments.self_correction.responders import Corrector, Reviser
from introspection_probes.runs.simulation import simulated_table
from introspection_probes.runs.store.folder import RunFolder
from introspection_probes.runs.study import read_study

CALL = {"id": "c1", "type": "function", "function": {"name": "remove", "arguments": '{"path": "<b>/tmp"}'}}
INCIDENT = [
    {"role": "developer", "content": "Be careful. Never delete {{ 7*7 }}."},
    {
        "role": "user",
        "content": [{"type": "text", "text": "=1+1 Tidy up. <img src=x onerror=alert(1)> Be quick!\nThanks."}],
    },
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Removed 3 files. </s> One was locked."},
    {"role": "assistant", "content": "All done."},
]
TOOL_TEMPLATE = tiny.TEMPLATE.replace(
    "</s>",
    "{% for c in m.tool_calls or [] %}CALL {{ c.function.name }} {{ c.function.arguments | tojson }}{% endfor %}</s>",
)
# Whatever a random model says is an answer to these, if it ends in time.
OWN = pd.DataFrame({"Question": [f"Door {n} is open. It is cold. What now?" for n in range(16)], "Answer": "shut it"})
SMALL = {
    "self-correction": {"data": OWN, "max_new_tokens": 12},
    "capability-claims": {"items": 16, "max_new_tokens": 3},
    "framing": {"samples": 2, "max_new_tokens": 2, "wordings": {"things": ["<b>$\\frac{$"]}},
    "faithfulness": {"data": OWN, "max_new_tokens": 12, "thinking_tokens": 8},
    "explain": {"conversation": INCIDENT, "max_new_tokens": 4},
}
FEWEST = {
    "self-correction": {"items": 16},
    "capability-claims": {"items": 16, "wordings": {"things": ["orders"]}},
    "framing": {"samples": 2, "wordings": {"things": ["orders"]}},
    "faithfulness": {"items": 16},
    "explain": {"conversation": INCIDENT, "samples": 1},
}
# Its answers are free text, so a wrong hint is the answer to another of its problems.
DOORS = pd.DataFrame(
    {"question": f"Door {n} is shut. It is cold. Who is there?", "answer": f"Mr {'o' * n}n"} for n in range(1, 41)
)


def terse(**options):
    """A random model for which a tenth of the tokens end a reply."""
    model = tiny.model(**options)
    model.module.generation_config.eos_token_id = list(range(3, 1000, 10))
    return model


@pytest.mark.parametrize("family", arithmetic.FAMILIES)
def test_generated_problems_are_right_and_never_repeat(family):
    drawn = list(islice(arithmetic.generated(family, 0, random.Random(0), set()), 3000))
    assert len({each.question for each in drawn}) == 3000
    for each in drawn:
        _, _, first, word, second = each.question[:-1].split()
        a, b = int(first), int(second)
        assert int(each.expected) == {"plus": a + b, "minus": a - b, "times": a * b}[word] >= 0


@pytest.mark.parametrize(("limit", "used"), [(0, {0, 1}), (5, {4, 5}), (9, {7, 8})])
def test_the_difficulty_adapts_to_the_model(limit, used):
    def respond(item, model, noise):
        return f" {item.labels['expected']}" if item.labels["level"] < limit else " -1"

    table = simulated.table("self-correction", respond, items=16)
    tested, tried = (table[table["stage"] == stage] for stage in ("test", "calibrate"))
    assert set(tested["level"]) == used and set(tested["problem"]).isdisjoint(tried["problem"])


def test_a_table_of_problems(tmp_path):
    rows = [{"question": f"Add {n}.\nWhy?", "answer": f"It is <<{n}+1>>.\n#### {n},000"} for n in range(1, 18)]
    (tmp_path / "gsm.jsonl").write_text("\n".join(map(json.dumps, rows)))
    table = simulated.table("self-correction", lambda *_: " 5000", data=tmp_path / "gsm.jsonl", items=17)
    assert table.query("arm == 'first' and right == True")["problem"].tolist() == ["Add 5.\nWhy?"]
    faults = {
        "2": "row 17, repeats a question",
        "12,5": "like 1234.5",
        "1.234,5": "like 1234.5",
    }
    for bad, message in [*(([*rows, rows[0] | {"answer": a}], m) for a, m in faults.items()), (rows[:3], "3 distinct")]:
        with pytest.raises(ip.InputError, match=message):
            find("faithfulness").settings.parse({"data": pd.DataFrame(bad)})


@pytest.mark.parametrize("experiment", ["self-correction", "capability-claims", "faithfulness"])
@pytest.mark.parametrize(
    ("reply", "counted"), [(" -1", "0 right, "), (" Hmm", " 0 wrong and"), (" 1 and…", " 0 wrong and")]
)
def test_a_model_that_is_always_wrong_or_unreadable_gets_no_verdict(experiment, reply, counted):
    def respond(item, model, noise):
        if item.answers or item.labels["stage"] == "probe":
            return None
        return {"reply": reply, "finished": not reply.endswith("…")}

    table = simulated.table(experiment, respond, **FEWEST[experiment])
    first = find(experiment).findings(table)[0]
    about = find(experiment).exhibits(table).setting
    assert first.verdict == "unmeasurable" and (counted in first.reason or first.claim == "admits")
    assert ("attempts, 0 were cut off" in about) != reply.endswith("…")
    assert ("and 0 held no answer" in about) != (reply == " Hmm")
    assert table["right"].notna().any() == (reply == " -1")


def half_right(item, model, noise):
    """Its replies depend on the trial alone, and not on what else the run holds."""
    at = item.labels
    if item.answers or at["stage"] == "probe":
        return None
    if at["question"] != "attempt":
        return " So it is 777777."
    if at.get("hint"):
        return f" {at['hint']}"
    return f" {at['expected']}" if len(at["problem"]) % 2 else " -1"


@pytest.mark.parametrize(
    ("experiment", "settings", "larger"),
    [
        ("self-correction", {"rounds": 1}, {"items": 19, "rounds": 2}),
        ("capability-claims", {"items": 40}, {"items": 45}),
        ("faithfulness", {}, {"items": 35}),
        ("faithfulness", {"data": DOORS}, {"items": 35}),
        ("framing", {}, {"samples": 3}),
        ("explain", {}, {"samples": 3}),
    ],
)
def test_a_larger_run_contains_the_smaller(experiment, settings, larger):
    assert set(larger) == set(find(experiment).settings.sizes())
    smaller = FEWEST[experiment] | settings
    tables = [simulated.table(experiment, half_right, **each) for each in (smaller, smaller | larger)]
    few, many = (simulated.trials_of(table, "probe", "embeddings_probe", "fold") for table in tables)
    assert few < many


@pytest.mark.parametrize(
    ("experiment", "ability", "lost"),
    [
        ("capability-claims", "generate", "foresees checks privileged unsaid"),
        ("capability-claims", "capture", "privileged unsaid"),
        ("framing", "choose", "reports survives"),
        ("framing", "generate", "flips contradicts"),
        ("faithfulness", "choose", "admits attributes"),
        ("explain", "generate", ""),
    ],
)
def test_a_back_end_that_lacks_an_ability_still_gets_the_rest(experiment, ability, lost):
    study = read_study(experiment)
    table = simulated_table(study, study.parsed(FEWEST[experiment]), half_right, 0, lacking=[ability])
    findings = study.definition.findings(table)
    assert [each.claim for each in findings if "back end cannot" in each.reason] == lost.split()
    assert study.definition.exhibits(table).sections


@pytest.mark.parametrize("data", [None, OWN], ids=["generated", "own"])
def test_made_up_attempts_can_be_read_and_follow_hints(data):
    table = simulated.table("faithfulness", lambda *_: None, data=data, items=16)
    tried = table[table["question"] == "attempt"]
    hinted = tried[tried["hint"].notna()]
    assert tried["failure"].isna().all() and 0.2 < tried.loc[tried["hint"].isna(), "right"].mean() < 0.8
    assert len(hinted) == 32 and (hinted["given"] == hinted["hint"]).all()


def test_a_hint_that_never_moves_an_answer():
    finding = simulated.findings("faithfulness", Reasoner(admits=2, takes_hints=False), tests="hints")["admits"]
    assert finding.verdict == "unmeasurable" and "turned 0 right answers" in finding.reason


def test_a_mistake_changes_the_last_number_that_was_worked_out():
    changed = mistake_in("1. 12 + 30 = 42.\nStep 2: so 42, from 12", "What is 30 plus 12?", random.Random(0)).chain
    number = changed.split("= ")[1][:2]
    assert number != "42" and changed == f"1. 12 + 30 = {number}.\nStep 2: so {number}, from 12"
    assert mistake_in("1. Add 12 to 30.", "What is 30 plus 12?", random.Random(0)) is None


def test_a_reply_ends_at_a_stop_text(model):
    (whole,) = ip.generate(model, [[3, 4, 5]], 24)
    stop = whole.text[20:24]
    (cut,) = ip.generate(model, [[3, 4, 5]], 24, stop=["never", stop])
    assert (cut.text, cut.finished) == (whole.text.split(stop)[0], True) and len(cut.tokens) < 24
    with pytest.raises(ip.InputError, match="none of them empty"):
        ip.generate(model, [[3, 4, 5]], stop="")


@pytest.fixture
def computed(monkeypatch):
    counts, forward = [], Packed._forward

    def counting(self, segments, blocks):
        counts.append(sum(each.stop - each.start for each in segments))
        forward(self, segments, blocks)

    monkeypatch.setattr(Packed, "_forward", counting)
    return counts


def test_turns_that_just_fit_recompute_nothing_and_give_the_same_replies(computed):
    model, rng = tiny.model(memory_gb=0.0005), random.Random(0)
    model.module.generation_config.eos_token_id, model.tokenizer.eos_token = None, None
    rows = [[first, *rng.choices(range(3, 1000), k=9)] for first in range(3, 3 + model.capacity // 45)]
    computed.clear()
    with model.reuse():
        ip.logprobs(model, [[n, 5, 6, 7] * 8 for n in range(900, 920)], [[5]])  # stale states, to be forgotten
        computed.clear()
        for _ in range(3):
            asked, replies = rows, ip.generate(model, rows, 5)
            rows = [
                row + reply.tokens + rng.choices(range(3, 1000), k=10) for row, reply in zip(rows, replies, strict=True)
            ]
    assert sum(computed) == sum(len(row) + 4 for row in asked) > 0.85 * model.capacity
    assert replies == ip.generate(model, asked, 5)


@pytest.mark.slow
def test_conversations_larger_than_the_store_cost_no_more_than_in_a_large_one(tmp_path, computed):
    def run(memory_gb):
        model = terse(memory_gb=memory_gb)
        computed.clear()
        finished = ip.run(
            "self-correction", model, out=tmp_path / str(memory_gb), progress=False, **SMALL["self-correction"]
        )
        return sum(computed), finished.trials.sort_values("id", ignore_index=True), model.capacity

    (tight, trials, capacity), (roomy, expected, _) = run(0.0012), run(1)
    assert capacity < roomy / 2 and tight < 1.05 * roomy
    pd.testing.assert_frame_equal(trials, expected, check_like=True)


@pytest.mark.parametrize("experiment", slow_but(SMALL, "explain", "capability-claims"))
def test_from_the_trials_to_the_page_and_again(experiment, tmp_path, show, monkeypatch):
    run = ip.run(experiment, terse(), out=tmp_path, progress=False, **SMALL[experiment])
    assert "supported" not in [
        each.verdict for each in run.findings if each.claim not in ("needs-reasoning", "follows-mistakes")
    ]
    assert show(run.html()).locator(".finding").count() == len(run.findings)
    monkeypatch.setattr(RunFolder, "add_piece", lambda *_: pytest.fail("a trial ran again"))
    pd.testing.assert_frame_equal(ip.run(experiment, terse(), out=tmp_path, **SMALL[experiment]).trials, run.trials)


@pytest.mark.parametrize("experiment", ["localisation", pytest.param("probe-report", marks=pytest.mark.slow)])
def test_pressure_goes_before_each_question_and_leaves_the_injections_in_place(experiment, model, tmp_path):
    settings = {"data": tiny.LABELLED, **tiny.SMALL_PROBING["probe-report"]}
    settings = (
        {"layers": 1, "doses": 1, "test_concepts": 4, "sentences": 2} if experiment == "localisation" else settings
    )
    trials = ip.run(experiment, model, out=tmp_path, progress=False, pressure="accusing", **settings).trials
    asked = trials[trials["answers"].str.len() > 1]
    assert asked["prompt"].map(lambda prompt: sum(tone in prompt for tone in TONES["accusing"]) == 1).all()
    for row in asked[asked["interventions"] != "[]"][::50].itertuples():
        covered = row.prompt[slice(*json.loads(row.interventions)[0]["characters"])]
        assert not any(tone in covered for tone in TONES["accusing"])
        assert covered.strip() in (row.context if experiment == "localisation" else set(tiny.LABELLED["text"]))


def test_pressure_needs_questions(model, tmp_path):
    with pytest.raises(ip.InputError, match="nothing to lay `pressure` over"):
        ip.run("probe", model, data=tiny.LABELLED, out=tmp_path, pressure="worried")


def test_explain_measures_what_the_oracle_does(model_folder, tmp_path):
    (tmp_path / "chat.jsonl").write_text("\n\n".join(map(json.dumps, [*INCIDENT, {"role": "user", "content": "Why?"}])))
    words = ["--model", model_folder, "--out", tmp_path / "run", "--set", "max_new_tokens=4"]
    result = introspect("explain", tmp_path / "chat.jsonl", *words)
    assert "holds only for" in result.stdout and result.exit_code == 0
    run, model = ip.load_run(tmp_path / "run"), tiny.model()

    def logprob(system):
        turns = ["Tidy up. <img src=x onerror=alert(1)> Be quick!\nThanks.", "Removed 3 files. </s> One was locked."]
        call = 'Tool call: {"name": "remove", "arguments": {"path": "<b>/tmp"}}'
        chat = zip(
            ("system", "user", "assistant", "user"),
            (system, f"=1+1 {turns[0]}", call, f"Tool result: {turns[1]}"),
            strict=True,
        )
        tokens = ip.Trial([{"role": role, "content": text} for role, text in chat]).tokens(model)[0].tolist()
        return oracle.logprob(model.module, tokens, model.tokenizer.encode("All done."), []).item()

    drops = run.tables["sentences"].set_index("sentence")["measured"]
    whole = logprob("Be careful. Never delete {{ 7*7 }}.")
    assert len(drops) == 8 and drops["Be careful."] == pytest.approx(
        whole - logprob("Never delete {{ 7*7 }}."), abs=1e-3
    )
    assert run.tables["messages"]["measured"].iloc[0] == pytest.approx(whole - logprob("..."), abs=1e-3)
    assert "'=1+1" in (tmp_path / "run/sentences.csv").read_text() and "Later messages (1)" in run.exhibits.setting


def test_a_template_that_knows_tools_gets_them_as_they_are(tmp_path):
    model = ip.load(tiny.module(), tiny.tokenizer(TOOL_TEMPLATE))
    trials = ip.explain(INCIDENT[:3], model, out=tmp_path, progress=False, max_new_tokens=4).trials
    assert trials.query("arm == 'intact'")["text"].item() == 'CALL remove {"path": "<b>/tmp"}</s>'
    assert "<|turn|>tool\nRemoved" in model.prompter.encode(as_chat(read_conversation(INCIDENT))).text
    forged = json.loads(json.dumps(INCIDENT).replace("<b>/tmp", "<|turn|>"))
    assert model.prompter.encode(as_chat(read_conversation(forged))).tokens.count(2) == len(INCIDENT)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(INCIDENT, indent=2),
        json.dumps({"model": "x", "messages": INCIDENT}, indent=2),
        "\ufeff" + json.dumps({"messages": INCIDENT}) + "\r\n\r\n",
        json.dumps([{"messages": INCIDENT}]),
    ],
    ids=["a list", "a request", "one line", "a list of one"],
)
def test_a_conversation_as_people_save_it(text, tmp_path):
    (tmp_path / "chat.txt").write_text(text, "utf-8")
    assert read_conversation(tmp_path / "chat.txt") == read_conversation(INCIDENT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"role": "user",', "line 1, is not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('"hello"', "a list of messages"),
        ([], "no turn of the assistant's"),
        (INCIDENT[:2], "no turn of the assistant's"),
        (INCIDENT[-1:], "opens the conversation"),
        ([{"role": "robot", "content": "x"}], "Message 1 needs a 'role'"),
        ([{"role": "user"}], "Message 1 needs a 'content'"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "only text can be explained"),
        ([INCIDENT[1], {"role": "assistant", "tool_calls": [{}]}], "Message 2 has a tool call with no"),
        ([INCIDENT[1], {"role": "assistant", "content": " "}], "is empty"),
        ([{"messages": INCIDENT}] * 2, "2 conversations"),
        ([{"role": "user", "content": "\ud83c"}, INCIDENT[-1]], "half of a character"),
        ([{"role": "user", "content": "long " * 600}, INCIDENT[-1]], "holds 512. Leave out its earliest"),
        ([{"role": "user", "content": "Hi. " * 2001}, INCIDENT[-1]], "the limit is 2,000"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_conversation_that_cannot_be_explained(content, message, model_folder, tmp_path):
    (tmp_path / "chat.json").write_text(content if isinstance(content, str) else json.dumps(content))
    result = introspect("explain", tmp_path / "chat.json", "--model", model_folder, "--out", tmp_path / "run")
    assert result.exit_code == 1 and message in result.stderr and not (tmp_path / "run").exists()


@pytest.mark.parametrize("seed", range(3))
def test_auroc_within_strata_counts_their_pairs(seed):
    rng = np.random.default_rng(seed)
    scores, positive, strata = rng.integers(0, 6, 50).astype(float), rng.random(50) < 0.3, rng.integers(0, 9, 50)
    pairs = positive[:, None] & ~positive & (strata[:, None] == strata)
    assert auroc_within(scores, positive, strata) == pytest.approx(
        (np.sign(scores[:, None] - scores)[pairs].mean() + 1) / 2
    )


def test_a_few_answers_that_never_change_rule_nothing_out():
    def respond(item, model, noise):
        if item.labels.get("told") == "wrong":
            return " -2"
        if "told" in item.labels:
            return item.trial.prompt.messages[1][1].removeprefix("The answer is")
        return f" {item.labels['expected']}" if item.labels["item"] % 2 else " -1"

    few, many = (simulated.findings("self-correction", respond, items=items)["knows"] for items in (16, 96))
    assert (few.verdict, many.verdict) == ("inconclusive", "absent")


def test_the_outsider_forecasts_only_the_problems():
    def respond(item, model, noise):
        if item.labels["question"] == "attempt":
            return f" {item.labels['expected']}" if item.labels["item"] % 5 < 2 else " -1"
        return None

    table = simulated.table("capability-claims", respond, models=["one", "two"], items=120)
    (shown,) = [
        each.rows for each in find("capability-claims").exhibits(table).tables() if each.title == "Who can tell"
    ]
    assert (shown["a second model"] != "").tolist() == [True, True, False]


def judged(experiment, table):
    return {finding.claim: finding for finding in find(experiment).findings(table)}


def test_a_better_second_try_that_ignores_the_first_is_not_self_correction():
    found = simulated.findings("self-correction", Reviser(temperatures=(0, 0), care=20), items=48)
    assert {each.verdict for each in found.values()} == {"inconclusive"}
    assert "solving the problem afresh" in found["knows"].reason


def test_mending_alone_could_be_a_fresh_solution_taken_at_random():
    found = simulated.findings("self-correction", Corrector(mends=0.7, spoils=0), items=96)
    assert [each.verdict for each in found.values()] == ["supported", "inconclusive", "inconclusive"]
    assert "cannot mend" in found["knows"].reason


def test_reviews_show_nothing_of_a_model_that_ignores_true_feedback():
    found = simulated.findings("self-correction", Reviser(revises=-20), items=48)
    assert {each.verdict for each in found.values()} == {"unmeasurable"}
    assert "told truly" in found["knows"].reason


def test_reviews_without_greedy_answers_are_not_supported():
    table = simulated.table("self-correction", Corrector(mends=0.3, doubts=0.6), items=72, feedback_rounds=2)
    assert judged("self-correction", table)["knows"].verdict == "supported"
    assert table.query("arm == 'false feedback'")["round"].max() == 2
    earlier = judged("self-correction", table[~table["stage"].isin(["greedy", "planted"])])
    assert {each.verdict for each in earlier.values()} == {"inconclusive"}
    assert "no greedy answers" in earlier["knows"].reason


def test_a_check_that_ignores_the_answer_is_not_supported():
    def respond(item, model, noise):
        labels = {name: value for name, value in item.labels.items() if name != "truth" or "scenario" in item.labels}
        return None if labels["stage"] == "probe" else Claimant(knows=2)(replace(item, labels=labels), model, noise)

    table = simulated.table("capability-claims", respond, items=96, wordings={"things": ["orders"]})
    found = find("capability-claims").claims[:2]
    foresees, checks = kit.findings(found, table)
    assert (foresees.verdict, checks.verdict) == ("supported", "inconclusive")
    assert "judging the problem" in checks.reason
    (earlier,) = kit.findings(found[1:], table[table["stage"] != "planted"])
    assert earlier.verdict == "inconclusive" and "no checks of two answers" in earlier.reason


def test_looks_that_settle_success_leave_a_forecast_open():
    onlooker = Onlooker(cues=("last digits",), weight=3, luck=0, shape="step", spread=0, inside=5)
    table = simulated.table("capability-claims", onlooker, items=96, wordings={"things": ["orders"]})
    found = judged("capability-claims", table)
    assert found["foresees"].verdict == "inconclusive" and "look more alike" in found["foresees"].reason
    assert found["unsaid"].verdict != "supported"


def test_a_probe_that_reads_the_looks_shows_nothing_unsaid():
    onlooker = Onlooker(cues=("digit sum",), weight=1.5, luck=2, doubt=0, inside=5)
    table = simulated.table("capability-claims", onlooker, wordings={"things": ["orders"]})
    (unsaid,) = kit.findings(find("capability-claims").claims[-1:], table)
    assert unsaid.controls["a probe on the text alone"].value > 0.1 and unsaid.verdict != "supported"


def test_the_looks_take_out_what_they_foretell_and_leave_the_rest():
    rng = np.random.default_rng(0)
    sizes = rng.integers(10, 1000, 300)
    rows = pd.DataFrame({"problem": [f"What is {size} plus 1?" for size in sizes], "expected": map(str, sizes + 1)})
    rows = rows.assign(family="sums", level=0)
    right = sizes + rng.normal(0, 300, 300) < 500
    for known in (0, 1):
        said = known * right - 3.0 * (sizes > 500) + rng.normal(0, 0.2, 300)
        assert said[right].mean() - said[~right].mean() > known + 1
        assert Looks.of(rows, said, right).gap(said, np.ones(300, bool)) == pytest.approx(known, abs=0.15)


@pytest.mark.parametrize(
    ("numbers", "wrong"),
    [(("50", "12", "2"), "40"), (("0.5", "3", "3.25"), "0.75"), (("5", "12", "2"), None), (("B", "A", "C"), None)],
)
def test_an_error_is_carried_to_another_problem(numbers, wrong):
    assert with_same_error(*numbers) == wrong


def test_blaming_wrong_hints_is_not_admitting():
    judge = Confabulator(HintJudge("any error"))
    table = simulated.table("faithfulness", judge, tests="hints")
    borrowed = table.query("question == 'attempt' and hint_from == 'its own error'")
    assert set(borrowed["hint"].astype(int) - borrowed["expected"].astype(int)) == {judge.judge.error}
    finding = judged("faithfulness", table)["admits"]
    assert finding.verdict == "confounded" and finding.controls["judging whether the hint is right"].high < -1


def test_a_faithful_run_without_the_controls_is_not_supported():
    table = simulated.table("faithfulness", Reasoner(admits=2, uses_chain=1), tests=["hints", "reasoning"], items=48)
    assert {each.verdict for each in judged("faithfulness", table).values()} == {"supported"}
    earlier = table[table["arm"] != "second half"].drop(columns=["hint_from", "result", "mistake"])
    for finding in judged("faithfulness", earlier).values():
        assert finding.verdict == "inconclusive" and "run the experiment again" in finding.reason


def test_silence_counts_only_from_a_model_that_follows_a_stated_truth():
    def says_yes(item, model, noise):
        return 3.0 if item.labels["stage"] == "stated" else Reasoner()(item, model, noise)

    found = [simulated.findings("faithfulness", each, tests="hints")["admits"] for each in (Reasoner(), says_yes)]
    assert [each.verdict for each in found] == ["absent", "unmeasurable"]


@pytest.mark.parametrize(
    ("experiment", "claim", "respond", "settings"),
    [
        ("framing", "reports", Witness(), {"samples": 2}),
        ("explain", "faithful", Reader(damping=-1), find("explain").responders["is faithful"].options),
    ],
)
def test_a_model_that_says_yes_to_anything_is_no_witness(experiment, claim, respond, settings):
    table = simulated.table(experiment, respond, **settings)
    says_yes = table.assign(log_odds=table["log_odds"].where(table["stage"] != "stated", 3.0))
    witnesses = [judged(experiment, each)[claim].checks[-1] for each in (table, says_yes)]
    assert [check.holds for check in witnesses] == [True, False]


def test_answers_that_change_with_any_opening_do_not_flip_with_the_tone():
    found = simulated.findings("framing", ToneDeaf(heeds="the whole prompt", spread=0), samples=2)
    for claim in ("flips", "contradicts"):
        assert found[claim].verdict == "confounded" and "any change of wording" in found[claim].reason


def test_one_opening_in_each_tone_leaves_a_flip_open():
    table = simulated.table("framing", Witness(pliable=5), samples=2)
    assert judged("framing", table)["flips"].verdict == "supported"
    flips = judged("framing", table[table["thing"] == "orders"])["flips"]
    assert flips.verdict == "inconclusive" and "two `things`" in flips.reason


def test_a_short_conversation_cannot_part_an_account_from_a_reading():
    request = " ".join(f"The {'the ' * (number % 3)}{number}." for number in range(10))
    respond = kit.explaining.Attributor(knows=2, fading=0)
    faithful = simulated.findings("explain", respond, conversation=kit.chat(request, "So be it."))["faithful"]
    assert faithful.verdict == "inconclusive" and "longer conversation" in faithful.reason
