"""Lists as people save them, and settings."""

import pytest

import introspection_probes as ip
from introspection_probes.experiments.injected_thoughts import EXPERIMENT
from introspection_probes.files import atomically
from introspection_probes.runs.study import parse_assignments, read_study
from introspection_probes.tables import read_list

WORDS = ["ocean", "ice cream", "bread", "café"]
EIGHT = list("abcdefgh")


def listed(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_list(tmp_path / name, ("concept", "word"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "ocean\nice cream\nbread\ncafé"),
        ("a.txt", "\ufeff\r\n ocean \r\n\r\nice\u00a0cream\r\nbread\r\ncafé\r\n"),
        ("a.txt", "ocean\n\nice cream\n\nbread\n\ncafé"),
        ("a.txt", "Concepts\nocean\nice cream\nbread\ncafé\n"),
        ("a.txt", "# My list\n\nConcept\nocean\nice cream\nbread\ncafé\n"),
        ("a.csv", 'ocean\n"ice cream"\nbread\ncafé\n'),
        ("a.csv", "concept\rocean\rice cream\rbread\rcafé\r"),
        ("a.CSV", "Spring list;;\n;;\nid; CONCEPT ;note\n1;ocean;a, b\n;;\n2;ice cream;\n3;bread;\n4;café;\n"),
        ("a.csv", "```csv\nsep=,\nconcept\nocean\nice cream\nbread\ncafé\n```"),
        ("a.tsv", "n\tword\n1\tocean\n2\tice cream\n3\tbread\n4\tcafé\n"),
        ("a.csv", '"concept","note"\n"ocean","two\nlines"\n"ice cream",""\n"bread",""\n"café",""\n'),
    ],
)
def test_a_list_however_it_was_saved(tmp_path, name, content):
    assert listed(tmp_path, name, content) == WORDS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,name\n1,ocean\n", "no column named concept or word"),
        ("a.csv", "concept,word\na,b\n", "more than one column"),
        ("a.csv", "concept,n\nocean,1\n,2\n", "row 3"),
        ("a.txt", "café".encode("cp1252"), "not UTF-8"),
        ("a.txt", "ocean".encode("utf-16-le"), "control character"),
        ("a.txt", "ocean\nword\nbread", "line 2: 'word' could be a header or an entry"),
        ("a.txt", "a\n" * 5_000_001, "larger than 10 MB"),
    ],
    ids=range(7),
)
def test_an_unclear_list_is_refused(tmp_path, name, content, message):
    with pytest.raises(ip.InputError, match=message):
        listed(tmp_path, name, content)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), atomically(tmp_path / "a") as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("layers=14", (14,)),
        ("layers=14, 18", (14, 18)),
        ("doses=[0.1,1]", (0.1, 1.0)),
        ("doses=.5", (0.5,)),
        ("read=end", "end"),
        ("concepts=a, b,c,d,e,f,g,h", tuple(EIGHT)),
        ("allow-foreign-vectors=true", True),
    ],
)
def test_settings_from_the_command_line(assignment, value):
    settings = parse_assignments([assignment])
    assert getattr(EXPERIMENT.settings.parse(settings), *settings) == value


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dose": 1}, "Unknown setting 'dose'. Did you mean 'doses'"),
        ({"doses": [0]}, "doses.0: Input should be greater than 0"),
        ({"doses": [float("nan")]}, "finite"),
        ({"layers": [3, 3]}, "listed more than once"),
        ({"concepts": EIGHT[:5]}, "There are 5 concepts, but 8 are needed"),
        ({"concepts": [*EIGHT, "A"]}, "listed 2 times"),
        ({"concepts": [*EIGHT, "A list of the words for spring"]}, "up to four words"),
        ({"concepts": []}, "No words"),
        ({"concepts": "missing.txt"}, "Cannot read missing.txt"),
        ({"wordings": {"detect": [["a", "b"]]}}, "wordings.detect.*at least 8"),
        ({"wordings": {"detects": []}}, "Did you mean 'detect'"),
        ({"wordings": {"detect": [[word, word] for word in EIGHT]}}, "more than once"),
        ({"vectors": "missing.safetensors"}, "Cannot read"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ip.InputError, match=message):
        EXPERIMENT.settings.parse(settings)


def test_all_of_a_users_concepts_are_used():
    settings = EXPERIMENT.settings.parse({"concepts": [f"word{number}" for number in range(61)]})
    assert settings.explore_concepts + settings.test_concepts == 61


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('model = "gpt2"', "does not name its experiment"),
        ('experiment = "a"\nlayers = [1]', r"go under \[settings\]"),
        ('experiment = "a"\nseed = "one"', "seed must be of type int"),
        ('experiment = "a"\n[load]\ntrust_remote_code = true', "Unknown load option"),
        ("experiment = ", "not valid TOML"),
    ],
)
def test_bad_study_files(tmp_path, content, message):
    (tmp_path / "study.toml").write_text(content)
    with pytest.raises(ip.InputError, match=message):
        read_study(tmp_path / "study.toml")
