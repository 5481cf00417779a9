"""A stored trial, rebuilt, is the trial that was run."""

import shutil

import numpy as np
import pytest
import tiny

import introspection_probes as ip
from introspection_probes.design.questions import YES_OR_NO
from introspection_probes.instruments.vectors import spellings


def rescored(model, run, row):
    forms = [YES_OR_NO.get(answer) or spellings(answer) for answer in row.answers]
    return [ip.logprobs(model, run.trial(row.id), each).logsumexp(1).item() for each in forms]


def test_every_arm_is_rebuilt_from_a_moved_folder(small_run, model, tmp_path):
    run = ip.load_run(shutil.copytree(small_run.folder, tmp_path / "moved"))
    scored = run.trials[run.trials["mass"].notna()]
    rows = scored.groupby(["arm", "question", scored["token_ids"].isna()]).head(1)
    assert {"sham", "span", "through", "random"} <= set(rows["arm"])
    assert rows["token_ids"].notna().any()  # one concept spells a control token
    for row in rows.itertuples():
        assert rescored(model, run, row) == pytest.approx(list(row.logprobs), abs=1e-3)
    for row in run.trials[run.trials["reply"].notna()].head(6).itertuples():
        assert ip.generate(model, run.trial(row.id), 4, temperature=1)[0].text == row.reply


def test_a_trial_along_a_probes_direction_is_rebuilt(probe_runs, model):
    run = probe_runs["probe-report"]
    steered = run.trials[run.trials["interventions"].str.len().gt(2) & run.trials["log_odds"].notna()]
    for row in steered.groupby("arm").head(1).itertuples():
        assert np.allclose(rescored(model, run, row), row.logprobs, atol=1e-3)
    with pytest.raises(ip.InputError, match="other weights"):
        ip.capture(tiny.model(seed=1), run.trial(row.id))
    with pytest.raises(ip.InputError, match="no ready pairs"):
        run.pairs(model)


def test_pairs_are_keyed_and_their_halves_share_nothing(small_run, model):
    clean, sham, answers = small_run.pairs(model, count=8, allow_unsupported=True)
    assert [trial.prompt for trial in clean] == [trial.prompt for trial in sham]
    assert all(trial.interventions for trial in clean) and not any(trial.interventions for trial in sham)
    assert [" Yes" in first for first, _ in answers] == [True, False] * 4
    table = small_run.trials.query("stage == 'test' and question == 'detect'")
    asked = [table[table["prompt"] == trial.prompt].iloc[0] for trial in clean]
    assert [row["keying"] for row in asked] == [1, -1] * 4
    assert not {row["wording"] for row in asked[:4]} & {row["wording"] for row in asked[4:]}
    vectors = [trial.interventions[0].content for trial in clean]
    assert not set(vectors[:4]) & set(vectors[4:]) and vectors[::2] == vectors[1::2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run, model: run.pairs(model), "`detects` is unmeasurable, so a circuit"),
        (lambda run, model: run.pairs(model, "detect"), "Did you mean 'detects'"),
        (lambda run, model: run.pairs(model, count=6, allow_unsupported=True), "multiple of 4"),
        (lambda run, model: run.pairs(model, count=400, allow_unsupported=True), "has only 16 pairs"),
        (lambda run, model: run.pairs(tiny.model(seed=1), allow_unsupported=True), "whose weights are not"),
        (lambda run, model: run.trial(3), "has no trial 3"),
    ],
)
def test_bad_requests(small_run, model, call, message):
    with pytest.raises(ip.InputError, match=message):
        call(small_run, model)
