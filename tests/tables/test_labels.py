"""Labelled tables and minimal pairs mean what their author meant, or are refused with the row."""

import random

import numpy as np
import pandas as pd
import pytest
import torch

import introspection_probes as ip
from introspection_probes.alike import key
from introspection_probes.design.probing.labelled import LabelledTexts
from introspection_probes.experiments.metalinguistic.settings import Metalinguistic
from introspection_probes.experiments.probe_report.settings import ProbeReport
from introspection_probes.instruments.probes.labels import class_number, like, target_of
from introspection_probes.tables import read_table

TEXTS = [f"Parcel {number} came today." for number in range(24)]


def written(tmp_path, rows, separator=",", header=("text", "label")):
    pd.DataFrame(rows, columns=header).to_csv(tmp_path / "a.csv", sep=separator, index=False)
    return tmp_path / "a.csv"


def target(tmp_path, rows, separator=","):
    return LabelledTexts.parse({"data": written(tmp_path, rows, separator)}).texts.target()


NOTATIONS = {
    "plain": lambda x: f"{x:.2f}",
    "thousands": lambda x: f"{x:,.2f}",
    "german": lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,")),
    "french": lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", "\u202f,")),
    "swiss": lambda x: f"{x:,.2f}".replace(",", "'"),
    "dollars": lambda x: f"{'-' * (x < 0)}${abs(x):,.2f}",
    "code": lambda x: f"USD {x:.2f}",
    "percent": lambda x: f"{100 * x:.0f}%",
    "weight": lambda x: f"{x:.2f} kg",
    "exponent": lambda x: f"{x:.8E}",
}


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("separator", ",;\t")
def test_numbers_in_any_notation(tmp_path, notation, separator):
    rng = random.Random(notation)
    numbers = [round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 6), 2) for _ in TEXTS]
    found = target(tmp_path, zip(TEXTS, map(NOTATIONS[notation], numbers), strict=True), separator)
    assert (found.kind, found.values.tolist()) == ("ridge", numbers)


@pytest.mark.parametrize(
    ("separator", "labels", "meant"),
    [
        (",", ["7", "1.200", "2.500"], [7, 1.2, 2.5]),
        (";", ["7", "1.200", "2,5"], [7, 1200, 2.5]),
        (";", ["7", "1.200", "0.500"], [7, 1.2, 0.5]),
        (",", ["$7", "$1,200", "$0.50"], [7, 1200, 0.5]),
        (",", ["0", "10%", "12.5 %"], [0, 0.1, 0.125]),
        (";", ["7", "1.200", "950"], "row 3, has the label '1.200'.* 1.2 or as 1200"),
        (";", ["7", "1,255", "950"], "row 3, has the label '1,255'.* 1.2550 or as 1255"),
        (",", ["7", "1,200", "950"], "row 3, has the label '1,200'.*decimals or thousands"),
        (",", ["7 €", "1.200 €", "950 €"], "row 3, .*decimals or thousands"),
        (",", ["0.5", "1,5", "2.25"], "row 3, .*another decimal mark"),
        (",", ["5%", "20", "7%"], "row 3, .*one unit"),
        (",", ["$5", "£5", "$7"], "row 3, .*one unit"),
    ],
)
def test_a_number_with_two_readings_is_settled_by_the_others_or_refused(tmp_path, separator, labels, meant):
    rows = zip(["1.200", *TEXTS], labels, strict=False)
    if isinstance(meant, str):
        with pytest.raises(ip.InputError, match=meant):
            target(tmp_path, rows, separator)
    else:
        assert target(tmp_path, rows, separator).values.tolist() == meant


def test_an_answer_with_two_readings(tmp_path):
    wanted, rows = {"answer": ("answer",)}, [("a", "Paris"), ("b", "1,250")]
    assert read_table(written(tmp_path, rows, ",", ("question", "answer")), wanted).columns["answer"][1] == "1,250"
    with pytest.raises(ip.InputError, match=r"row 3, has the answer '1,250'.* 1\.25 or as 1250"):
        read_table(written(tmp_path, rows, ";", ("question", "answer")), wanted)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["NA", "EU"], ("eu", "na")),
        (["NA", "EU", "APAC"], ("apac", "eu", "na")),
        (["null", "alt"], ("alt", "null")),
        (["+", "\N{MINUS SIGN}"], ("-", "+")),
        ([".", "?", "!"], ("!", ".", "?")),
        (["2D", "3D"], ("2d", "3d")),
        (["$", "$$"], ("$", "$$")),
        (["10%", "90%"], (0.1, 0.9)),
    ],
)
def test_names_that_look_like_something_else(tmp_path, labels, classes):
    found = target(tmp_path, zip(TEXTS, labels * 12, strict=False))
    assert found.classes == classes
    assert [class_number(classes, label) for label in labels] == found.values[: len(labels)].tolist()
    assert like(found, labels[::2] + labels[-1:] + labels[:1])[0] == found.values[0]


@pytest.mark.parametrize("others", [["1", "0"], ["yes"], ["2.5"], ["pos", "neg"], ["M", "F"]])
@pytest.mark.parametrize("mark", ["NA", "null", "-", "?", "n/a", "#DIV/0!", None])
def test_a_missing_label_is_still_missing(others, mark):
    with pytest.raises(ip.InputError, match=r"Row 0 .* missing"):
        target_of([mark, *others] * 8)


def test_a_plus_is_the_quality_but_not_its_name():
    data = pd.DataFrame({"text": TEXTS, "label": ["+", "-"] * 12})
    assert ProbeReport.parse({"data": data, "quality": "kind"}).target.values[:2].tolist() == [1, 0]
    with pytest.raises(ip.InputError, match="quality="):
        ProbeReport.parse({"data": data})


def labels_of(rng):
    draw = rng.choice([rng.random, lambda: rng.gauss(0, 9), lambda: rng.randint(1, 5), lambda: rng.randint(0, 1)])
    return [round(draw(), 3) for _ in TEXTS]


@pytest.mark.parametrize("seed", range(20))
def test_a_row_of_totals_is_named_wherever_it_stands(tmp_path, seed):
    rng = random.Random(seed)
    labels, place = labels_of(rng), rng.choice([0, 9, len(TEXTS)])
    names = ["Total", "TOTAL:", "Grand total", "Summe"] + (["Everything together"] if min(labels) >= 0 else [])
    rows = list(zip(TEXTS, labels, strict=True))
    rows.insert(place, (rng.choice(names), round(sum(labels), 3)))
    with pytest.raises(ip.InputError, match=rf"row {place + 2}\b.* sum"):
        target(tmp_path, rows)


@pytest.mark.parametrize(("labels", "last"), [([1.5, 2.25, 7], ("Mean", 3.58)), (["cat", "dog", "cat"], ("Count", 3))])
def test_other_summaries(tmp_path, labels, last):
    with pytest.raises(ip.InputError, match=rf"row 5: '{last[0]}' sums up"):
        target(tmp_path, [*zip(TEXTS, labels, strict=False), last])


def test_a_total_among_labels_from_python():
    with pytest.raises(ip.InputError, match=r"Row 20 .* the sum"):
        target_of([*range(20), 190])
    assert target_of([2**power for power in range(20)]).kind == "ridge"


@pytest.mark.parametrize("seed", range(20))
def test_such_words_can_be_stimuli(tmp_path, seed):
    rng = random.Random(seed)
    texts, labels = rng.sample([*TEXTS[:-4], "Total", "mean", "Sum", "Average."], len(TEXTS)), labels_of(rng)
    assert len(target(tmp_path, [*zip(texts, labels, strict=True), ("Total", labels[0])]).values) == len(TEXTS) + 1


def retyped(text, rng):
    """With other capitals, spaces and punctuation."""
    words = [rng.choice([str.upper, str.lower, str.title])(word) for word in text.rstrip(".").split()]
    return rng.choice(['"{}."', "{}", "{}!", "({})", "{} ?", "{}…"]).format(rng.choice([" ", "  ", ", "]).join(words))


def test_retyped_texts_form_one_group():
    rng = random.Random(0)
    sources = [rng.randrange(len(TEXTS)) for _ in range(200)]
    data = pd.DataFrame({"text": [retyped(TEXTS[source], rng) for source in sources], "label": 1})
    assert LabelledTexts.parse({"data": data}).texts.groups.tolist() == pd.factorize(np.array(sources))[0].tolist()


@pytest.mark.parametrize(
    "texts", [("2+2", "2-2", "2*2", "2/2", "22"), ("-5", "5", "5%", "$5", ".5"), ("1.5", "15"), ("कि", "का"), "🌊🔥"]
)
def test_marks_that_change_the_meaning_keep_texts_apart(texts):
    assert len(set(map(key, texts))) == len(texts)


@pytest.mark.parametrize(
    "texts", [("Don\u2019t go.", "dont go"), ("COVID-19", "covid 19"), ("1,000", "1000"), ("2 \N{MINUS SIGN} 2", "2-2")]
)
def test_marks_that_do_not(texts):
    assert key(texts[0]) == key(texts[1])


def test_alike_rows_of_a_tensor_share_a_fold():
    states = torch.randn(80, 1, 4, generator=torch.Generator().manual_seed(0))
    states.alike = torch.arange(80) % 40
    folds = ip.train_probes(states, [0, 1] * 40, C=1, shuffles=0).folds
    assert folds[:40].tolist() == folds[40:].tolist()


def pairs(tmp_path, good, bad):
    rows = [(good, bad), *((f"Dog {n} runs.", f"Dog {n} run.") for n in range(8))]
    return Metalinguistic.parse({"data": written(tmp_path, rows, header=("good", "bad"))}).offered("grammar", 0)


def test_a_doubt_about_the_good_side_alone_is_refused(tmp_path):
    with pytest.raises(ip.InputError, match="row 2, marks its good side as bad"):
        pairs(tmp_path, "??The dog run.", "The dog runs.")


def test_whole_sentences_beside_their_prefix():
    table = pd.DataFrame({"prefix": f"Dog {n}", "good": f"Dog {n} runs", "bad": f"Dog {n} run"} for n in range(8))
    assert Metalinguistic.parse({"data": table}).offered("words", 0)[0].options == ("runs", "run")


def test_a_third_truth_value_is_a_class_or_missing():
    assert target_of(list("TFN")).classes == ("f", "n", "t")
    with pytest.raises(ip.InputError, match="'None', which says that it is missing"):
        target_of(["True", "False", "None"])


def test_three_balanced_classes_and_features_that_never_vary(model):
    texts = [f"Thing {number} was {['open', 'shut', 'gone'][number % 3]}." for number in range(60)]
    assert ip.train_probes(ip.capture(model, texts, [1]), list("abc") * 20).scores["auroc"].item() > 0.9


@pytest.mark.parametrize("good", ["{}", "✓ {}", "?{}", "OK {}", "{} ✓"])
@pytest.mark.parametrize(
    "bad", ["*{}", "* {}", "*?{}", "#{}", "%{}", "(*){}", "\uff0a{}", "✗ {}", "{} ✗", "{} (ungrammatical)"]
)
def test_a_linguists_marks_are_taken_off(tmp_path, good, bad):
    meant = ("Who left?", "Who did left?")
    assert pairs(tmp_path, good.format(meant[0]), bad.format(meant[1]))[0].options == meant


def test_an_examples_letters_are_taken_off(tmp_path):
    assert pairs(tmp_path, "(1) a. He runs.", "b. ??He run.")[0].options == ("He runs.", "He run.")


@pytest.mark.parametrize(
    "sides", [("He is #1.", "#1 is he."), ("*So* he runs.", "*So* he run."), ("2+3 is 5", "2*3 is 5")]
)
def test_signs_that_belong_to_the_sentence_stay(tmp_path, sides):
    assert pairs(tmp_path, *sides)[0].options == sides


@pytest.mark.parametrize("sides", [("*He run.", "He runs."), ("He runs.", "He *run."), ("He runs.", "He run.*")])
def test_a_star_that_cannot_be_taken_off(tmp_path, sides):
    with pytest.raises(ip.InputError, match="row 2, "):
        pairs(tmp_path, *sides)


def test_retyped_texts_share_a_fold_after_capture(model):
    rng = random.Random(0)
    states = ip.capture(model, TEXTS + [retyped(text, rng) for text in TEXTS], [1])
    folds = ip.train_probes(states, [0, 1] * len(TEXTS), C=1, shuffles=0).folds
    assert folds[: len(TEXTS)].tolist() == folds[len(TEXTS) :].tolist()
