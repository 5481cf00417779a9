import json
import shutil
import subprocess
import sys

import pytest
import tiny
from commands import introspect

import introspection_probes as ip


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
