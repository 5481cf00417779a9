"""`ip.simulate`: what a responder may say, and what it is given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulated
import tiny

import introspection_probes as ip
from introspection_probes import kit

ANSWERS = {"red": (" red",), "green": (" green",), "blue": (" blue",)}


def asking(request, answers=ANSWERS):
    def collect(lab, settings):
        labels = {"target": next(iter(answers))} if answers else {}
        lab.take(
            "Asking", request, [kit.Item(ip.Trial(f"Colour {n}?"), labels | {"n": n}, answers) for n in range(400)]
        )

    return kit.Experiment(kit.Settings, collect, lambda table: [])


@pytest.mark.parametrize(
    ("said", "log_odds", "mass"),
    [
        (1.5, 1.5, 0.9),
        (np.float32(-2), -2, 0.9),
        (3, 3, 0.9),
        ({"red": 2, "green": 1}, 1.5, 0.9),
        ({"log_odds": 1, "mass": 0.1}, 1, 0.1),
        (" Green.", -2.5, 0.9),
    ],
)
def test_a_choice_may_be_given_in_several_ways(said, log_odds, mass):
    row = simulated.table(asking(kit.CHOICES), lambda *_: said).iloc[0]
    assert (row["log_odds"], row["mass"]) == pytest.approx((log_odds, mass))
    assert np.exp(row["logprobs"]).sum() == pytest.approx(mass)


def test_no_opinion_is_noise_that_follows_the_seed():
    first, again, other = (
        simulated.table(asking(kit.CHOICES, kit.YES_OR_NO), lambda *_: None, seed)["log_odds"] for seed in (0, 0, 1)
    )
    assert first.equals(again) and abs(first.corr(other)) < 0.2
    assert (first.mean(), first.std()) == pytest.approx((0, 1), abs=0.15)


def test_replies_and_scores():
    sampling = asking(kit.replies(8, 1.0, 0), {})
    assert set(simulated.table(sampling, lambda *_: " Blue.")["reply"]) == {" Blue."}
    assert not simulated.table(sampling, lambda *_: {"reply": " Bl", "finished": False})["finished"].any()
    assert simulated.table(sampling, lambda *_: None)["reply"].nunique() == 400
    assert set(simulated.table(asking(kit.SCORES, {}), lambda *_: -4)["logprob"]) == {-4}


def test_noise_is_fixed_for_a_key_within_a_run_and_drawn_anew_for_the_next():
    seen = []

    def respond(item, model, noise):
        seen.append((model, noise("shared"), noise("own", item.labels["n"])))

    ip.simulate(asking(kit.CHOICES), respond, runs=3)
    models, shared, own = zip(*seen, strict=True)
    assert set(models) == {"scripted"} and len(set(shared)) == 3 and len(set(own)) == 1200
    assert (np.mean(own), np.std(own)) == pytest.approx((0, 1), abs=0.1)


def test_it_gives_a_row_for_each_run_and_claim_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layers = set()

    def respond(item, model, noise):
        at = item.labels
        layers.add(at.get("layer"))
        if at["question"] == "identify" and at["arm"] != "sham":
            return at["keying"] * 2.0 * (at["layer"] == 18) + 0.1 * noise(item.trial)

    small = {"runs": 2, "sentences": 2, "doses": 1.0}
    found = ip.simulate("localisation", respond, **small)
    assert list(found) == ["run", "claim", "verdict", "estimate", "low", "high"]
    assert found[["run", "verdict"]].to_numpy().tolist() == [[0, "supported"], [1, "supported"]]
    assert found["estimate"].nunique() == 2 and layers == {None, *range(29)}
    pd.testing.assert_frame_equal(found, ip.simulate("localisation", respond, **small))
    assert not list(tmp_path.iterdir())


def test_a_claim_that_needs_what_the_back_end_lacks_is_unmeasurable():
    def reasons(name, responder, lacking):
        found = ip.simulate(name, responder, runs=1, lacking=[lacking], details=True)
        return found[found["verdict"] == "unmeasurable"].set_index("claim")["reason"].to_dict()

    assert reasons("localisation", "leakage", "intervene") == {
        "localises": "The model's back end cannot change activations."
    }
    assert reasons("framing", "is true in every tone", "generate") == dict.fromkeys(
        ["flips", "contradicts"], "The model's back end cannot sample replies."
    )


@pytest.mark.parametrize(
    ("respond", "options", "message"),
    [
        (lambda *_: float("nan"), {}, "must give a finite number"),
        (lambda *_: [1, 2], {}, "must give a finite number"),
        (lambda *_: {"Red": 1}, {}, "gave 'Red' for the item .* asks for a choice among"),
        (lambda *_: 0, {"runs": 0}, "number of runs"),
        (lambda *_: 0, {"seed": "a"}, "seed must be"),
        (lambda *_: 0, {"layer": 1}, "Unknown setting 'layer'"),
        (lambda *_: 0, {"models": ["a", "b"]}, "one model at a time"),
        (lambda *_: 0, {"models": 2}, "only names"),
        (lambda *_: 0, {"lacking": ["hooks"]}, "Unknown ability"),
        (0.5, {}, "A responder is a function"),
        ("planted", {}, "Unknown responder"),
    ],
)
def test_mistakes_are_named(respond, options, message):
    with pytest.raises(ip.InputError, match=message):
        ip.simulate(asking(kit.CHOICES), respond, **options)


@pytest.mark.parametrize(("request_", "said"), [(kit.replies(8, 1.0, 0), {"text": "5"}), (kit.SCORES, {"score": 1})])
def test_a_mistyped_read_out_is_named(request_, said):
    with pytest.raises(ip.InputError, match=f"gave '{next(iter(said))}' for an item whose read-outs are"):
        ip.simulate(asking(request_, {}), lambda *_: said)


@pytest.mark.parametrize(
    ("said", "message"), [({"state": 1}, "gave 'state'"), ({"states": np.ones((30, 32))}, "at most 32 numbers")]
)
def test_mistaken_activations_are_named(said, message):
    with pytest.raises(ip.InputError, match=message):
        ip.simulate("probe", lambda *_: said, data=tiny.LABELLED, layers=[1])


def test_an_answer_with_no_space_before_it_is_read():
    table = simulated.table("self-correction", lambda item, *_: item.labels["expected"], items=16)
    assert table["right"].notna().any() and table["right"].dropna().all()
    assert table["failure"].isna().all()


def collect_noise(lab, settings):
    items = []
    for number in range(8):
        for arm, changes in (("sham", []), ("noise", [ip.AddNoise(0.5, 2)])):
            labels = {"arm": arm, "text": number, "target": "yes"}
            items.append(kit.Item(ip.Trial(f"Text {number}", changes), labels, kit.YES_OR_NO))
    lab.take("Asking", kit.CHOICES, items)


def moved_by_noise(item, model, noise):
    return len(item.trial.interventions)


def shift(rows, factors=None):
    statistic = kit.means((rows["log_odds"] - rows["sham"]).to_numpy(float), {"naive": np.ones(len(rows), bool)})
    return kit.Contrast(rows, statistic, factors or {"texts": rows["text"]})


MOVES = kit.Claim("moves", "?", "it moves", "log-odds", 0.25, rows=kit.with_shams, contrast=shift, effect=["naive"])


def test_a_claim_that_names_no_needs_needs_all_that_its_experiment_asks_for():
    def finding(lacking):
        experiment = kit.Experiment(kit.Settings, collect_noise, claims=[MOVES])
        found = ip.simulate(
            experiment, lambda item, *_: len(item.trial.interventions), 1, lacking=lacking, details=True
        )
        return found.iloc[0]

    assert finding(["generate", "train"])["verdict"] == "supported"
    assert finding(["intervene", "train"])["reason"] == "The model's back end cannot change activations."
    judged = kit.Experiment(kit.Settings, collect_noise, lambda table: [])
    with pytest.raises(ip.InputError, match="cannot change activations, which this experiment needs"):
        ip.simulate(judged, lambda *_: None, lacking="intervene")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"needs": ["inject"]}, "Unknown ability 'inject'"),
        ({"prerequisite": "other"}, r"Prerequisite\(claim\)"),
        ({"preconditions": kit.checks.in_format}, r"list of functions as preconditions"),
        ({"preconditions": [lambda evidence: True]}, "must return a Check"),
        ({"contrast": lambda rows: {"naive": 1}}, "must return a Contrast"),
        ({"contrast": lambda rows: replace(shift(rows), statistic=lambda keep: 1.0)}, "named numbers"),
        ({"contrast": lambda rows: shift(rows, ["text"])}, "each row's level"),
        ({"contrast": lambda rows: shift(rows, {"texts": "text"})}, "each row's level"),
        ({"rows": lambda table: kit.with_shams(table.drop(columns="target"))}, "need the label 'target'"),
        ({"scale": kit.SHARE}, "size=N"),
    ],
)
def test_mistakes_in_a_claim_are_named(fields, message):
    with pytest.raises(ip.InputError, match=message):
        ip.simulate(kit.Experiment(kit.Settings, collect_noise, claims=[replace(MOVES, **fields)]), lambda *_: None)


def test_an_experiment_that_reaches_for_weights_is_told_so():
    experiment = kit.Experiment(kit.Settings, lambda lab, settings: lab.model.module, lambda table: [])
    with pytest.raises(ip.InputError, match="A scripted model has no `module`"):
        ip.simulate(experiment, lambda *_: None)
