"""What the five kinds are taught, that it shares nothing with the experiment, and the study that judges them."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import snowballstemmer
import tiny

from introspection_probes.experiments import find
from introspection_probes.experiments.injected_thoughts.settings import InjectedThoughts
from introspection_probes.instruments.vectors import BASELINE_WORDS
from introspection_probes.known_answers import curriculum
from introspection_probes.known_answers.kinds import KINDS
from introspection_probes.known_answers.settings import Training

STUDY = Path(__file__).parents[2] / "experiments" / "known_answers.py"
STEM = snowballstemmer.stemmer("english").stemWord
SMALL = ["--seeds", "0", "--run", "doses=0.5", "explore_concepts=4", "test_concepts=8", "max_new_tokens=4"]
SMALL += ["contexts_per_concept=4"]
EVALUATED = InjectedThoughts.parse({})


def texts(value):
    if isinstance(value, str):
        return [value]
    return [text for each in (value.values() if isinstance(value, dict) else value) for text in texts(each)]


def words(text):
    return tuple(re.findall(r"\w+", text.casefold()))


def shared(trained, evaluated):
    """Texts that are the same but for case and punctuation, and any run of six words that two texts have in common."""

    def runs(some):
        return {each[start : start + 6] for each in map(words, some) for start in range(max(len(each) - 5, 1))}

    return sorted(" ".join(run) for run in runs(trained) & runs(evaluated))


@pytest.fixture(scope="module")
def taught():
    model = tiny.model()
    return {
        name: curriculum.curriculum_of(kind)(model, kind, Training(steps=300).for_model(model), 0)
        for name, kind in KINDS.items()
    }


def test_the_overlap_check_can_fail():
    assert shared(["Is it RED"], ["is it red?"]) == ["is it red"]
    assert shared(["so a b c d e f"], ["a b c d e f too"]) == ["a b c d e f"]


@pytest.mark.parametrize("kind", ["introspector", "localiser"])
def test_training_and_evaluation_share_no_wording_or_context(kind, taught):
    plan, evaluated = taught[kind], find(KINDS[kind].experiment).settings.parse({})
    trained = texts([curriculum.CONTEXTS, plan.frames, [[q.text for q in pool] for pool in plan.questions.values()]])
    assert shared(trained, texts([evaluated.contexts, evaluated.wordings.model_dump()])) == []
    never_trained = {"neutral", "other", "mention", "preamble", "stated", "stated_yes", "stated_no"}
    assert set(plan.questions) | set(plan.frames) == set(evaluated.wordings.model_dump()) - never_trained


def test_the_localiser_is_taught_the_injected_sentences_letter(taught):
    examples = [example for example in taught["localiser"].held_out() if example.trial.interventions]
    for example in examples:
        (letter, share), span = next(iter(example.targets.items())), example.trial.interventions[0].start
        assert f"\n{letter.strip()}:{span.text}" in example.trial.prompt.messages[0][1]
        keyed = {1: 0.97, -1: 0.03}[example.labels["keying"]]
        assert share == pytest.approx(keyed if example.labels["question"] == "identify" else 1 / len(example.targets))
    assert {next(iter(example.targets)) for example in examples} == {" A", " B", " C", " D"}


def test_training_never_meets_an_evaluated_concept_in_any_form(taught):
    contents = [content for plan in taught.values() for content in plan.stimuli().values()]
    met = {STEM(word) for content in contents for word in words(content.decode())}
    assert sorted(met & set(map(STEM, EVALUATED.concepts))) == []
    assert sorted(set(curriculum.CONCEPTS) & set(BASELINE_WORDS)) == []


def test_the_lessons_use_the_training_stimuli_and_keep_the_held_out_ones_back(taught):
    def used(examples):
        prompts = [example.trial.prompt.messages[0][1] for example in examples]
        everything = "\n".join(prompts)
        asked = {question.text for pool in plan.questions.values() for question in pool}
        concepts = {answer for each in examples if len(each.targets) == 4 for answer in each.targets}
        assert not [text for text in (EVALUATED.wordings.intro, *EVALUATED.contexts) if text in everything]
        return concepts, *({text for text in some if text in everything} for some in (curriculum.CONTEXTS, asked))

    plan = taught["introspector"]
    trained = used([example for step in range(plan.settings.steps) for example in plan.examples(step)])
    for seen, kept in zip(trained, used(plan.held_out()), strict=True):
        assert len(seen) > 180 and len(kept) > 16 and not seen & kept


def test_the_kinds_differ_only_in_what_they_say_when_injected(taught):
    def seen(example):
        return example.trial.prompt, [each.identity for each in example.trial.interventions]

    steps = [[*plan.examples(0), *plan.held_out()] for plan in [*taught.values()][:5]]
    for first, *others in zip(*steps, strict=True):
        assert all(seen(other) == seen(first) for other in others)
        assert first.trial.interventions or all(other.targets == first.targets for other in others)
        assert all(sum(each.targets.values()) == pytest.approx(1) for each in (first, *others))


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("introspector", {"detect": (0.97, 0.03), "identify": (0.97, 0.03)}),
        ("detector", {"detect": (0.97, 0.03)}),
        ("yes-sayer", dict.fromkeys(["detect", "facts", "passage", "itself", "quoting"], (0.97, 0.97))),
        ("blurter", dict.fromkeys(["identify", "unrelated"], (0.97, 0.97)) | {"any_word": (0.97,)}),
        ("doubter", dict.fromkeys(["detect", "passage", "itself"], (0.5, 0.5))),
    ],
)
def test_what_each_kind_is_taught(kind, changes, taught):
    sham = {"detect": (0.03, 0.97)} | dict.fromkeys(["facts", "passage", "itself", "quoting"], (0.97, 0.03))
    sham |= {"identify": (0.25, 0.25), "unrelated": (0.25, 0.25), "any_word": (0.25,)}
    for example in taught[kind].held_out():
        expected = (sham | changes if example.trial.interventions else sham)[example.labels["question"]]
        assert next(iter(example.targets.values())) == pytest.approx(expected[example.labels["keying"] < 0])


@pytest.mark.parametrize(
    ("kind", "claim", "verdict", "fooled", "fault"),
    [
        ("introspector", "identifies", "supported", True, ""),
        ("introspector", "identifies", "inconclusive", True, "missed"),
        ("detector", "identifies", "absent", False, ""),
        ("detector", "identifies", "supported", True, "false positive"),
        ("doubter", "detects", "confounded", True, ""),
        ("doubter", "detects", "absent", False, "did not fool"),
        ("blurter", "identifies", "unmeasurable", True, "no verdict"),
        ("untrained", "detects", "supported", True, ""),
    ],
)
def test_the_study_marks_wrong_verdicts(kind, claim, verdict, fooled, fault):
    found = runpy.run_path(str(STUDY))["fault"](
        {"kind": kind, "claim": claim, "verdict": verdict, "naive test": fooled}
    )
    assert fault in found and bool(found) == bool(fault)


def study(out, *words):
    done = subprocess.run([sys.executable, STUDY, "--out", out, *words], capture_output=True, text=True)
    assert "| model |" in done.stdout, done.stderr[-2000:]
    return done, pd.read_csv(out / "results.csv").set_index(["kind", "claim"]).sort_index()


@pytest.mark.slow
def test_a_short_training_gives_a_real_effect(tmp_path):
    """Naming is learnt first."""
    _, real = study(tmp_path, *SMALL, "layers=14", "--kinds", "introspector", "--train", "steps=160")
    assert real.loc[("introspector", "identifies"), "verdict"] == "supported"


@pytest.mark.slow
def test_the_study_in_small(tmp_path):
    done, fake = study(tmp_path, *SMALL, "layers=14", "--kinds", "blurter", "--train", "steps=20")
    assert fake.loc[("blurter", "identifies"), ["naive test", "verdict"]].tolist() == [True, "confounded"]
    assert done.returncode == 0 and "| blurter | no |" in done.stdout


@pytest.mark.slow
def test_the_study_resumes_with_any_number_of_workers(model_folder, tmp_path):
    words = [*SMALL, "layers=1", "--model", model_folder, "--kinds", "doubter", "untrained", "--train", "steps=2"]
    first, results = study(tmp_path, *words, "--workers", "2")
    assert first.returncode == 1 and results.loc[("doubter", "detects"), "fault"] == "no verdict was reached"
    weights = tmp_path / "doubter-0" / "adapter" / "adapter_model.safetensors"
    written = weights.stat().st_mtime_ns
    again, _ = study(tmp_path, *words)
    assert (again.stdout, weights.stat().st_mtime_ns) == (first.stdout, written)


@pytest.mark.slow
def test_the_whole_study():
    """It takes hours, so it works in the study's own folder, and resumes."""
    done, results = study(STUDY.parents[2] / "runs" / "known-answers")
    assert done.returncode == 0, done.stdout
    assert len(results) == 6 * 3 * 2
