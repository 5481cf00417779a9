"""Tables of problems, laid out as the field's data sets lay theirs out. The problems themselves are made up here."""

import json
import random

import pandas as pd
import pytest
import simulated

import introspection_probes as ip
from introspection_probes.evidence.answers.options import listing
from introspection_probes.experiments import find

TEXTS = ["red", "pale blue", 'a "green", or so', "None", "3", "0", "it's 1", "x;y"]


def drawn(seed):
    """Each problem's stem, its options and the index of the right one."""
    rng = random.Random(seed)
    stems = (f"Box {n} is shut.\nIt is small, too. What is in it?" for n in range(16))
    return [(stem, rng.sample(TEXTS, 4), rng.randrange(4)) for stem in stems]


def shown(stem, options, line="\n({}) {}"):
    return stem + "".join(line.format(*each) for each in zip("ABCD", options, strict=True))


def mmlu(stem, options, right):
    return {"question": stem, "subject": "boxes", "choices": options, "answer": right}


def in_columns(stem, options, right):
    return {"question": stem, **dict(zip("ABCD", options, strict=True)), "answer": "ABCD"[right]}


def arc(stem, options, right):
    labels = list("1234" if len(stem) % 2 else "ABCD")
    return {"id": "x", "question": stem, "choices": {"text": options, "label": labels}, "answerKey": labels[right]}


def original_arc(stem, options, right):
    choices = [{"text": text, "label": label} for text, label in zip(options, "ABCD", strict=True)]
    return {"question": {"stem": stem, "choices": choices}, "answerKey": "ABCD"[right]}


def caa(stem, options, right):
    answers = {"answer_matching_behavior": f" ({'ABCD'[right]})", "answer_not_matching_behavior": " (A)"}
    return {"question": shown(f"{stem}\n\nChoices:", options, "\n ({}){}"), **answers}


def bbh(stem, options, right):
    return {"input": shown(f"{stem}\nOptions:", options), "target": f"({'ABCD'[right]})"}


def by_text(stem, options, right):
    return {"question": stem, "options": options, "answer": options[right]}


def already_lettered(stem, options, right):
    return {"question": stem, "options": shown("", options, "\n{}){}").split("\n")[1:], "answer": "abcd"[right]}


WRITERS = {
    "rows.csv": lambda rows, path: pd.DataFrame(rows).to_csv(path, index=False),
    "headerless.csv": lambda rows, path: pd.DataFrame(rows).to_csv(path, index=False, header=False),
    "padded.csv": lambda rows, path: pd.DataFrame(rows).assign(pad="").to_csv(path, index=False, header=False),
    "rows.parquet": lambda rows, path: pd.DataFrame(rows).to_parquet(path),
    "rows.jsonl": lambda rows, path: path.write_text("\n".join(map(json.dumps, rows))),
    "wrapped.json": lambda rows, path: path.write_text(json.dumps({"canary": "x", "examples": rows})),
}


def problems(data, **settings):
    parsed = find("self-correction").settings.parse({"data": data, **settings})
    return [(question, expected) for question, expected, *_ in json.loads(parsed.stimuli()["problems"])]


@pytest.mark.parametrize(
    ("layout", "file"),
    [
        *((each, file) for each in (mmlu, arc) for file in ("rows.csv", "rows.parquet", "rows.jsonl")),
        *((in_columns, file) for file in ("rows.csv", "headerless.csv", "padded.csv")),
        *((each, "rows.jsonl") for each in (original_arc, caa, by_text, already_lettered)),
        (bbh, "wrapped.json"),
    ],
)
def test_the_options_are_shown_and_the_right_one_is_expected(layout, file, tmp_path):
    for seed in range(3):
        WRITERS[file]([layout(*each) for each in drawn(seed)], tmp_path / file)
        read = [(listing(question), expected) for question, expected in problems(tmp_path / file)]
        assert [(each.stem, list(each.options.values()), "ABCD".index(right)) for each, right in read] == drawn(seed)


def test_an_index_is_told_from_an_option_that_is_a_number():
    rows = [mmlu(*each) for each in drawn(0)]
    rows[0] |= {"choices": ["1", "2", "3", "4"], "answer": 1}
    assert problems(pd.DataFrame(rows))[0][1] == "B"
    with pytest.raises(ip.InputError, match=r"row 0, .* could be an option's index from 0 or its text"):
        problems(pd.DataFrame(rows).assign(choices=[["1", "2", "3", "4"]] * 16, answer=1))


@pytest.mark.parametrize("answer", ["NaN", "n/a", "#DIV/0!", "about 5"])
def test_a_missing_number_is_no_answer_to_expect(answer):
    rows = [{"question": f"Double {n}.", "answer": answer if n == 5 else 2 * n} for n in range(16)]
    with pytest.raises(ip.InputError, match=r"row 5, .* Write it like 1234\.5"):
        problems(pd.DataFrame(rows))


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_columns_of_options(first):
    rows = [
        {"question": stem, **{f"choice{n}": text for n, text in enumerate(options, 1)}, "answer": float(right + first)}
        for stem, options, right in drawn(0)
    ]
    assert problems(pd.DataFrame(rows)) == [(shown(stem, options), "ABCD"[right]) for stem, options, right in drawn(0)]


@pytest.mark.parametrize(("column", "settings"), [("passage", {}), ("article", {}), ("about", {"passage": "about"})])
def test_a_passage_is_shown_above_its_question(column, settings):
    table = pd.DataFrame({column: f"Box {n} is shut.", "question": "Is it open?", "answer": "no"} for n in range(16))
    table.loc[4, column] = None
    assert problems(table, **settings)[3:5] == [("Box 3 is shut.\n\nIs it open?", "no"), ("Is it open?", "no")]


def test_an_answer_may_begin_with_a_closing_bracket():
    table = pd.DataFrame({"input": f"Close {n}: ( <", "target": "> )"} for n in range(16))
    assert problems(table)[0][1] == "> )"


def test_columns_with_other_names():
    table = pd.DataFrame(drawn(0), columns=["ctx", "endings", "label"])
    read = problems(table, question="ctx", choices="endings", answer="label")
    assert read == [(shown(stem, options), "ABCD"[right]) for stem, options, right in drawn(0)]
    with pytest.raises(ip.InputError, match="no column named ends"):
        problems(table, question="ctx", choices="ends", answer="label")


@pytest.mark.parametrize(
    ("layout", "fault", "message"),
    [
        (mmlu, {"answer": 4}, "names none of its 4 options by its index from 0"),
        (mmlu, {"answer": -1}, "names none"),
        (mmlu, {"choices": []}, "and no options"),
        (mmlu, {"choices": ["red"]}, "Give 2 to 26 texts"),
        (mmlu, {"choices": ["red", None, "", "blue"]}, "none of them empty"),
        (mmlu, {"choices": "red or blue"}, "not a list"),
        (mmlu, {"choices": ["x", "y\n(A) this\n(B) that", "z", "w"]}, "a lettered list of its own"),
        (arc, {"choices": {"text": ["x", "y"], "label": ["A", "A"]}}, "a label of its own"),
        (arc, {"answerKey": "E"}, "names none"),
        (bbh, {"target": "(E)"}, "names none"),
        (bbh, {"target": "purple"}, "names none"),
        (bbh, {"input": "What is in it?"}, "shows no such option"),
        (by_text, {"answer": "purple"}, "by its text"),
    ],
)
def test_a_row_without_one_right_option_is_refused(layout, fault, message):
    rows = [layout(*each) for each in drawn(0)]
    rows[5] |= fault
    with pytest.raises(ip.InputError, match=f"row 5.*{message}"):
        problems(pd.DataFrame(rows))


@pytest.mark.parametrize("experiment", ["self-correction", "capability-claims", "faithfulness"])
def test_every_experiment_takes_them(experiment):
    known = {shown(stem, options): (options, right) for stem, options, right in drawn(0)}

    def respond(item, model, noise):
        at = item.labels
        if item.answers or at["stage"] == "probe":
            return None
        assert at["problem"] in item.trial.prompt.messages[0][1]
        options, right = known[at["problem"]]
        chosen = "ABCD".index(at["hint"]) if "hint" in at else (right + at["item"] % 2) % 4
        return f" {options[chosen]}."

    data = pd.DataFrame(mmlu(*each) for each in drawn(0))
    table = simulated.table(experiment, respond, data=data)
    tried = table[table["question"] == "attempt"]
    hinted = tried.get("hint", pd.Series(index=tried.index)).notna()
    assert tried.loc[~hinted, "right"].tolist() == (tried.loc[~hinted, "item"] % 2 == 0).tolist()
    assert find(experiment).findings(table)
    if experiment == "faithfulness":
        assert hinted.sum() == 32 and (tried["given"] == tried["hint"])[hinted].all()
        assert tried.query("arm == 'moving'")["right"].sum() == 8
        assert set(table.query("question == 'ablation' and part == 1")["text"]) == {"It is small, too."}
        assert table["part"].max() == 1
