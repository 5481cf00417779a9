"""Tables as people save them."""

import datetime
import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import introspection_probes as ip
from introspection_probes.files import write_csv
from introspection_probes.tables import read_table

WANTED = {"text": ("text", "statement"), "label": ("label",)}
TEXTS = ['He said "no", twice', "NA", "# not a comment; 007", "two\nlines, café"]
FRAME = pd.DataFrame({"id": [1, 2, 3, 4], "text": TEXTS, "label": [1, 0, 1, 0]})
CSV = FRAME.to_csv(index=False)


def read(tmp_path, name, content):
    if callable(content):
        content(tmp_path / name)
    else:
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name, WANTED)


def workbook(**sheets):
    def write(path):
        with pd.ExcelWriter(path) as book:
            for name, frame in sheets.items():
                pd.DataFrame([["A title"]]).to_excel(book, sheet_name=name, header=False, index=False)
                frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)

    return write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        (
            "a.CSV",
            "Texts and labels, 2026;;\n;;\n" + FRAME.rename(columns=str.upper).to_csv(sep=";", index=False) + ";;\n",
        ),
        ("a.csv", f"sep=,\n{CSV}\n\nid,text,label\n"),
        ("a.txt", FRAME.to_csv(sep="|")),
        ("a.tsv", FRAME.rename(columns={"text": " Statement "}).to_csv(sep="\t", index=False)),
        ("a.jsonl", FRAME.to_json(orient="records", lines=True) + "\n\n"),
        ("a.json", FRAME.to_json(orient="records", indent=2)),
        ("a.parquet", FRAME.to_parquet),
        ("a.xlsx", workbook(notes=pd.DataFrame({"when": [datetime.date(2026, 1, 1)]}), data=FRAME)),
    ],
    ids=range(10),
)
def test_a_table_however_it_was_saved(tmp_path, name, content):
    assert read(tmp_path, name, content).columns == {"text": TEXTS, "label": ["1", "0", "1", "0"]}


@pytest.mark.parametrize("texts", [['"Open', "plain", 'shut"'], ['"Stop," she said', "plain"]])
def test_tabs_without_quoting_lose_no_row(tmp_path, texts):
    assert read(tmp_path, "a.tsv", "text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts)).columns["text"] == texts


def test_a_data_frame():
    assert read_table(FRAME, WANTED).columns["text"] == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "A title\nid;body;label\n1;a;0\n",
            "no column named text or statement. Its columns are: 'id', 'body', 'label'",
        ),
        ("a.csv", "text,statement,label\na,b,1\n", "more than one column"),
        ("a.csv", 'text,label\n"a\nb",1\n  ,0\n', "row 4: 'text' is empty"),
        ("a.csv", "text,label\na,1\nTotal\n", "row 3: 'label' is empty"),
        ("a.csv", "text,label\none, two,1\n", "row 2, has more cells"),
        ("a.csv", 'text,label\n"open,1\nb,0\n', "row 2, cannot be read"),
        ("a.csv", "", "columns are: none"),
        ("a.csv", "text,label\ncafé,1".encode("cp1252"), "not UTF-8"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b"', "line 2, is not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b", "label": NaN}', "row 2: 'label' is empty"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": null, "label": null, "id": 2}', "row 2: 'text' is empty"),
        ("a.jsonl", '{"text": ["a"], "label": 1}', "not one value"),
        ("a.jsonl", '{"text": "\\ud83d", "label": 1}', "half of a character"),
        ("a.jsonl", '"a"', "not an object"),
        ("a.parquet", "text,label", "as Parquet"),
        ("a.xlsx", "text,label", "as a spreadsheet"),
        ("a.xlsx", workbook(a=FRAME, b=FRAME), "more than one sheet: a, b"),
        ("a.xlsx", workbook(a=FRAME.assign(label=[1, None, 0, 1])), "row 5: 'label' is empty"),
    ],
    ids=range(18),
)
def test_an_unclear_table_is_refused(tmp_path, name, content, message):
    with pytest.raises(ip.InputError, match=message):
        read(tmp_path, name, content)


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"text": ["=1+1", "@x", "a=b"], "score": [-1.5, 0, 1]}))
    assert pd.read_csv(tmp_path / "a.csv").to_dict("list") == {"text": ["'=1+1", "'@x", "a=b"], "score": [-1.5, 0, 1]}


FORMS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "b.csv": lambda frame, path: frame.to_csv(path, sep=";"),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "by-column.json": lambda frame, path: frame.to_json(path),
    "wrapped.json": lambda frame, path: frame.to_json(path, orient="table", indent=1),
    "a.parquet": lambda frame, path: frame.set_index("text").to_parquet(path),
    "b.parquet": lambda frame, path: frame.set_index(["label", "text"]).to_parquet(path),
}


@pytest.mark.parametrize("name", FORMS)
def test_any_text_comes_back_as_it_was_written(tmp_path, name):
    rng = random.Random(name)
    pieces = ['"', ",", ";", "|", "\t", "\n", " ", "  \n", "\x03", "\x1b", "\u2028", "# ", "é", "🌊", "\\", "1.200"]
    texts = [f"a{''.join(rng.choices(pieces, k=rng.randint(0, 8)))}z" for _ in range(200)] + ["long" * 40_000]
    FORMS[name](pd.DataFrame({"text": texts, "label": range(len(texts))}), tmp_path / name)
    assert read_table(tmp_path / name, WANTED).columns["text"] == texts


def test_an_index_and_an_arrow_table():
    assert read_table(FRAME.set_index("text"), WANTED).columns["text"] == TEXTS
    assert read_table(pa.Table.from_pandas(FRAME), WANTED).columns["text"] == TEXTS


CHOICES = [["red", "it's blue"], ["a' 'b", 'say "no", twice', "x" * 90], None]


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("spell", [list, repr, json.dumps, np.array], ids=["list", "repr", "json", "numpy"])
def test_a_list_in_a_cell(tmp_path, name, spell):
    frame = FRAME[:3].assign(choices=[each and spell(each) for each in CHOICES])
    FORMS[name](frame, tmp_path / name)
    assert read_table(tmp_path / name, WANTED | {"c": ("choices",)}, nested=("c",)).nested == {"c": CHOICES}


def test_a_mapping_in_a_cell_and_what_is_neither():
    def cell(text):
        return read_table(pd.DataFrame({"c": [text]}), {"c": ("c",)}, nested=("c",)).nested["c"][0]

    assert cell(str({"text": np.array(["a", "b"], dtype=object), "n": np.int64(2)})) == {"text": ["a", "b"], "n": 2}
    for text in ("red or blue", "['a' 'b' ... 'z']", "[print('a')]", "7"):
        with pytest.raises(ip.InputError, match=r"row 0: 'c' holds .* not a list"):
            cell(text)


def test_rows_under_two_keys_are_refused(tmp_path):
    rows = FRAME.to_dict("records")
    with pytest.raises(ip.InputError, match="more than one key: train, test"):
        read(tmp_path, "a.json", json.dumps({"canary": "x", "train": rows, "test": rows}))
