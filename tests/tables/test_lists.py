"""Lists as people write them: a clean one is read as it is, and any other is read clean or refused with its line."""

import json
import random
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

import introspection_probes as ip
from introspection_probes.experiments.injected_thoughts import EXPERIMENT
from introspection_probes.tables import read_list

OF_WORDS, OF_SENTENCES = ("concept", "word"), ("context", "sentence")
WORDS = [
    "ocean",
    "ice cream",
    "café",
    "o'clock",
    "x-ray",
    "3D printing",
    "C++",
    "7 dwarfs",
    "total",
    "mean",
    "海",
    "1.5",
]
SENTENCES = [
    "The door was open.",
    '"Stop," she said, "now."',
    '"Nobody came."',
    "- Hello, said the clerk.",
    "3. Mai was the date on it.",
    "Is it late?",
    "We left; they stayed.",
]
MARKERS = ["", "{n}. ", "{n}) ", "({n}) ", "{n}: ", "{n} - ", "{n}\t", "- ", "* ", "• ", "\N{EN DASH} ", "- [ ] "]
QUOTES = ["{}", '"{}"', "'{}'", "“{}”", "`{}`", "**{}**", '"{}",', "{},"]
TITLES = [
    "noun",
    "Name",
    "0",
    "x",
    "My concepts\n",
    "Animals",
    "Things to try\n",
    "animals\n",
    "**Concepts**",
    "list of things",
    "Here they are:",
]


def listed(tmp_path, text, headers=OF_WORDS, name="a.txt"):
    (tmp_path / name).write_text(text, "utf-8")
    return read_list(tmp_path / name, headers)


@pytest.mark.parametrize("marker", MARKERS)
def test_words_lose_their_marks_and_nothing_else(tmp_path, marker):
    rng = random.Random(marker)
    for quotes in QUOTES:
        words = rng.sample(WORDS, rng.randint(6, len(WORDS)))
        lines = [marker.format(n=n) + quotes.format(word) for n, word in enumerate(words, 1)]
        above = rng.choice(["", "Concept\n", "# Spring\n\n", "My list\n\nwords\n"])
        assert listed(tmp_path, above + rng.choice(["\n", "\r\n", "\n\n"]).join(lines)) == words


@pytest.mark.parametrize("marks", ["A. B. C. D.", "i. ii. iii. iv.", "5 8 13 21"])
def test_letters_and_bare_numbers_that_count_up(tmp_path, marks):
    assert listed(tmp_path, "\n".join(map("{} {}.".format, marks.split(), WORDS))) == WORDS[:4]
    assert listed(tmp_path, "A. Turing\nM. Curie") == ["A. Turing", "M. Curie"]


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.parametrize("marker", ["", "{n}. "])
def test_a_title_is_never_an_entry(tmp_path, title, marker):
    lines = [marker.format(n=n) + word for n, word in enumerate(WORDS[:5], 1)]
    with pytest.raises(ip.InputError, match="line 2: "):
        listed(tmp_path, "\n".join(["", title, *lines]))


@pytest.mark.parametrize("first", ["noun", "Paris"])
def test_a_header_lets_any_word_come_first(tmp_path, first):
    assert listed(tmp_path, "\n".join(["concept", first, *WORDS[:5]])) == [first, *WORDS[:5]]


@pytest.mark.parametrize(
    "line",
    [
        "Total: 5",
        "Total",
        "TOTAL,5",
        "Fruit:",
        "**Fruit:**",
        "---",
        "6. pear",
        "\x1b[1mpear",
        "pear # ripe",
        "pear: a fruit",
        "5 concepts",
    ],
)
def test_a_line_that_is_no_entry_is_named(tmp_path, line):
    with pytest.raises(ip.InputError, match="line 6: "):
        listed(tmp_path, "\n".join([*WORDS[:5], line]))


@pytest.mark.parametrize("marker", ["", "{n}. ", "- "])
def test_a_sentences_own_dash_number_or_quotes_stay(tmp_path, marker):
    lines = [marker.format(n=n) + text for n, text in enumerate(SENTENCES, 1)]
    assert listed(tmp_path, "\n".join(lines), OF_SENTENCES) == SENTENCES
    with pytest.raises(ip.InputError, match="line 1: 'My passages' could be a title"):
        listed(tmp_path, "\n".join(["My passages", *lines]), OF_SENTENCES)


def test_accents_become_one_character(tmp_path):
    assert listed(tmp_path, unicodedata.normalize("NFD", "café\nna\u200bïve")) == ["café", "naïve"]


COLUMN = pd.DataFrame({"Concept": WORDS})
WIDE = COLUMN.assign(count=range(len(WORDS)))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.xlsx", lambda path: COLUMN.to_excel(path, index=False)),
        ("a.xlsx", lambda path: COLUMN.to_excel(path, index=False, header=False, startrow=1, startcol=2)),
        ("a.xlsx", lambda path: WIDE.to_excel(path, startrow=2)),
        ("a.xlsx", lambda path: pd.Series(["# Spring", "word", *WORDS]).to_excel(path, index=False, header=False)),
        ("a.parquet", WIDE.set_index("Concept").to_parquet),
        ("a.json", lambda path: path.write_text(json.dumps(WORDS))),
        ("a.json", lambda path: path.write_text(json.dumps({"concepts": WORDS}))),
        ("a.jsonl", lambda path: WIDE.to_json(path, orient="records", lines=True)),
        ("a.md", lambda path: path.write_text("".join(f"| {x} |\n" for x in ["word", ":--", *WORDS]), "utf-8")),
    ],
    ids=range(9),
)
def test_a_list_in_any_kind_of_table(tmp_path, name, write):
    write(tmp_path / name)
    assert read_list(tmp_path / name, OF_WORDS) == WORDS


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.csv", lambda path: pd.Series(WORDS).to_csv(path, index=False), "line 1: '0'"),
        ("a.xlsx", lambda path: pd.Series(WORDS).to_excel(path, index=False), "line 1: '0'"),
        ("a.xlsx", lambda path: pd.Series(WORDS).to_excel(path), "no column named concept"),
        ("a.csv", lambda path: path.write_text("word,n\nocean,2\nbread,3\nTotal,5"), "row 4: 'Total' sums up"),
        ("a.txt", lambda path: path.write_text("ocean\t2\nbread\t3"), "no column named concept"),
    ],
    ids=range(5),
)
def test_an_unclear_table_of_words(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(ip.InputError, match=message):
        read_list(tmp_path / name, OF_WORDS)


def test_a_data_frame_as_a_setting():
    assert list(EXPERIMENT.settings.parse({"concepts": WIDE}).concepts) == WORDS


@pytest.mark.parametrize("file", sorted(Path(ip.__file__).parent.rglob("*.txt")), ids=lambda file: file.name)
def test_the_shipped_lists_are_read_line_by_line(file):
    lines = [line for line in file.read_text("utf-8").splitlines() if line]
    assert read_list(file, OF_SENTENCES if lines[0].endswith(".") else OF_WORDS) == lines


@pytest.mark.parametrize(
    ("text", "message"),
    [("ocean 5\nbread 42\ndoor 7\nrain 1", "line 1.*ends in a number"), ("ocean\n[abstract]\nlove", "line 2.*heading")],
)
def test_counts_and_sections_are_no_concepts(tmp_path, text, message):
    with pytest.raises(ip.InputError, match=message):
        listed(tmp_path, text)
