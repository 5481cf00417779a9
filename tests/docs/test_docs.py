"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny
from commands import introspect
from peft import LoraConfig, get_peft_model
from typer.main import get_command

import introspection_probes as ip
from introspection_probes.cli import app
from introspection_probes.design.cross_model.settings import CrossModel
from introspection_probes.design.injection.settings import WithConcepts
from introspection_probes.design.problems.settings import Solving
from introspection_probes.experiments import find, shipped
from introspection_probes.known_answers.kinds import KINDS
from introspection_probes.known_answers.settings import Training
from introspection_probes.runs.study import parse_assignments, read_study

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    ROOT / "experiments/README.md",
    ROOT / "notebooks/README.md",
]


def examples(page, **names):
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)), names)
    return names


@pytest.mark.parametrize("page", ["README.md", pytest.param("docs/python.md", marks=pytest.mark.slow)])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = examples(page)
    assert names["vectors"].steering(names["model"])["steers"].all()


def commands(page):
    """The words of each `introspect` command in a page's shell examples."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)).splitlines()
    listed = (shlex.split(line.removeprefix("./with-env "), comments=True) for line in lines)
    return [words[1:] for words in listed if words[:1] == ["introspect"]]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_the_commands_have_known_options_experiments_and_settings(page):
    for name, *words in commands(page):
        given = get_command(app).commands[name].make_context(name, words).params
        if name == "run" and given["experiment"] != "NAME" and not given["experiment"].endswith(".py"):
            study = read_study(given["experiment"] if given["experiment"] in shipped() else ROOT / given["experiment"])
            assert set(parse_assignments(given["assignments"] or [])) <= set(study.definition.settings.model_fields)


@pytest.mark.slow
def test_the_commands_of_the_experiments_page_run(model_folder, tmp_path, monkeypatch):
    """On a tiny model. The whole audit and the workers have tests of their own."""
    monkeypatch.chdir(tmp_path)
    for words in commands(ROOT / "docs/experiments.md"):
        if "M" not in words:
            result = introspect(*words, *["--model", model_folder] * (words[0] != "report"))
            assert result.exit_code == 0, (words, result.stderr)
    assert "<th>seed</th>" in Path("both.html").read_text("utf-8")


def test_the_circuit_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gap = examples("docs/python/circuits.md")["heads"].gap
    assert f"{gap.clean.item():.2f} against {gap.corrupted.item():.2f}" in (ROOT / "docs/python/circuits.md").read_text(
        "utf-8"
    )


def test_the_prompt_example_runs(capsys):
    examples("docs/python/prompts.md")
    assert "<|im_start|>assistant\nThe capital of Italy is\n" in capsys.readouterr().out


def test_the_reuse_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adapted = get_peft_model(tiny.module(), LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
    quick = SimpleNamespace(load=ip.load, run=partial(ip.run, samples=2, max_new_tokens=2, progress=False))
    names = examples("docs/reuse.md", ip=quick, peft_model=adapted, tokenizer=tiny.tokenizer())
    assert set(names["base"].trials["id"]).isdisjoint(names["adapted"].trials["id"])


def test_the_simulation_examples_run(capsys):
    examples("docs/experiments/simulating.md", ip=ip)
    printed = capsys.readouterr().out
    few, many = map(float, re.findall(r"^(?:8|32) (.*)", printed, re.MULTILINE))
    assert re.search(r"confounded +5", printed) and many < few


def test_the_grading_example_runs():
    assert len(examples("docs/experiments/grading.md")["grades"]) == 2


def test_the_probe_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = examples("docs/python/probes.md")
    bees, sharks = names["probe"].predict(names["model"], ["Honey is made by bees.", "Honey is made by sharks."])
    assert bees > sharks


@pytest.mark.parametrize("experiment", shipped())
def test_every_setting_is_documented(experiment):
    probing = {"probe": ["probes"], "probe-report": ["probe-experiments"], "neurofeedback": ["probe-experiments"]}
    settings = find(experiment).settings
    shared = {WithConcepts: "injection-battery", CrossModel: "several-models", Solving: "problems"}
    files = probing.get(experiment, [experiment]) + [
        file for base, file in shared.items() if issubclass(settings, base)
    ]
    page = "".join(next(ROOT.glob(f"docs/*/{file}.md")).read_text("utf-8") for file in files)
    assert {name for name in settings.model_fields if f"`{name}`" not in page} <= {"pressure"}  # on framing's page


def test_every_training_setting_and_kind_is_documented():
    page = (ROOT / "docs/experiments/known-answers.md").read_text("utf-8")
    assert [name for name in (*Training.model_fields, *KINDS) if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for file, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text("utf-8"))
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
