import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import tiny
from commands import introspect

import introspection_probes as ip
from introspection_probes.runs.progress import showing_progress

# They would set the window's title, clear the screen, and reverse the text.
CODES = "\x1b]0;title\x07\x9b2J\u202e"
CODES_AS_TEXT = r"\x1b]0;title\x07\x9b2J\u202e"


def test_importing_and_help_load_no_heavy_library():
    code = "import sys, introspection_probes.cli as c; c.app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"torch", "transformers", "numpy", "pandas", "pydantic", "matplotlib", "jinja2"} & set(loaded)


def test_every_public_name_resolves():
    assert [getattr(ip, name).__name__ for name in ip.__all__] == ip.__all__


def test_list():
    assert introspect("list").output.startswith("injected-thoughts")


def test_run_with_a_concept_file_into_the_default_folder(model_folder, small_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").write_text("\n".join(tiny.SMALL["concepts"]), "utf-8")
    words = ["run", "injected-thoughts", "--model", model_folder, "--data", "mine.txt"]
    words += ["--set", "layers=1", "--set", "doses=0.5,1", "--set", "max_new_tokens=4", "--set", "further_arms="]
    words += ["--set", "test_concepts=4"]
    assert "⟦" in introspect(*words, "--dry-run").output
    assert not (tmp_path / "runs").exists()
    result = introspect(*words)
    (folder,) = (tmp_path / "runs").iterdir()
    assert "unmeasurable" in result.stdout
    assert f"runs/{folder.name}/report.html" in result.stdout
    assert list(ip.load_run(folder).trials["id"]) == list(small_run.trials["id"])


def test_report_needs_only_the_manifest_and_the_trials(small_run, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(small_run.manifest))
    shutil.copy(small_run.folder / "trials.parquet", tmp_path)
    assert introspect("report", tmp_path).exit_code == 0
    for name in ("summary.json", "report.html"):
        assert (tmp_path / name).read_bytes() == (small_run.folder / name).read_bytes()


def test_vectors(model_folder, tmp_path):
    words = ["vectors", "ocean", "[red]", "--model", model_folder, "--out", tmp_path / "v.safetensors"]
    assert "[red]" in introspect(*words).stdout
    assert "already exists" in introspect(*words, "--layer", 1).stderr
    assert ip.load_vectors(tmp_path / "v.safetensors").layers == (0, 1, 2, 3)
    introspect(*words, "--layer", 1, "--overwrite")
    assert ip.load_vectors(tmp_path / "v.safetensors").layers == (1,)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run injected-thought", "Did you mean 'injected-thoughts'"),
        ("run injected-thoughts --model no/such/model", "Cannot load the model 'no/such/model'"),
        ("run injected-thoughts --set lyers=3", "Did you mean 'layers'"),
        ("run injected-thoughts --set layers", "KEY=VALUE"),
        ("run localisation --model a --model b", "one model at a time"),
        ("run injected-thoughts --set seed=1", "Give it as --seed 1"),
        ("run missing.toml", "Cannot read missing.toml"),
        ("report .", "not a run folder"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_nothing(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = introspect(*words.split())
    assert result.exit_code == 1
    assert message in result.stderr
    assert len(result.stderr.strip().splitlines()) == 1
    assert not list(tmp_path.iterdir())


def assert_shown_as_text(output):
    assert CODES_AS_TEXT in output
    assert not set("\x1b\x07\x9b\u202e") & set(output)


def test_an_escape_code_is_shown_as_text(model_folder, tmp_path):
    messages = [{"role": "user", "content": CODES}, {"role": "assistant", "content": "Hello."}]
    (tmp_path / "chat.json").write_text(json.dumps(messages))
    words = ["explain", tmp_path / "chat.json", "--model", model_folder, "--set", "max_new_tokens=4"]
    assert_shown_as_text(introspect(*words, "--dry-run").output)
    assert_shown_as_text(introspect(*words, "--out", tmp_path / "run").output)
    assert_shown_as_text(introspect("report", tmp_path / CODES).output)


def test_so_is_one_in_a_warning_or_a_traceback():
    code = f"""
import logging
from introspection_probes.cli.output import plain_errors
with plain_errors():
    logging.getLogger("any").warning({CODES!r})
    raise RuntimeError({CODES!r})
"""
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert_shown_as_text(output)
    assert output.startswith(CODES_AS_TEXT) and f"RuntimeError: {CODES_AS_TEXT}" in output


def test_so_is_one_in_the_title_of_a_step(capsys, monkeypatch):
    monkeypatch.setattr("introspection_probes.runs.progress._SECONDS_BETWEEN_LINES", -1)
    with showing_progress(2, shown=True) as progress:
        progress.begin(CODES)
        progress.advance(1)
    assert_shown_as_text(capsys.readouterr().err)


def stored_copy(name, tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored" / name, tmp_path / name)


def test_a_comparison_with_its_own_file_writes_nothing_else(tmp_path, monkeypatch):
    folders = [stored_copy("run-1", tmp_path), stored_copy("audit-1", tmp_path)]

    def state():
        return {path: path.stat().st_mtime_ns for folder in folders for path in [folder, *folder.rglob("*")]}

    before = state()
    assert introspect("report", *folders, "--out", tmp_path / "both.html").exit_code == 0
    assert state() == before
    page = (tmp_path / "both.html").read_text("utf-8")
    assert "Side by side" in page and "report.html" not in page  # these folders have none to link to
    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK)
    assert "read-only. Copy it, or compare it with --out" in introspect("report", *folders).stderr


def test_runs_whose_identities_differ_are_of_different_models(tmp_path):
    first = ip.load_run(stored_copy("run-1", tmp_path))
    identity = {"weights": "w", "config": "c", "adapters": "a", "tokenizer": "t", "code": "b"}

    def columns(*identities):
        runs = [
            replace(first, folder=tmp_path / str(n), manifest=first.manifest | {"experiment": str(n)} | about)
            for n, about in enumerate({"identity": each} if each else {} for each in identities)
        ]
        return [len(column.folders) for column in ip.compare(runs).columns]

    assert columns(identity, identity, None) == [3]
    for part in ("weights", "config", "adapters", "tokenizer"):
        assert columns(None, identity, identity | {part: "other"}) == [2, 1]
