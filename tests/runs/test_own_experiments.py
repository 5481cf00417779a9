"""The manual's example of a user's experiment: as a file, as an object, and from an installed package."""

import re
import runpy
from functools import partial
from pathlib import Path

import pytest
from commands import introspect
from pandas.testing import assert_frame_equal

import introspection_probes as ip
from introspection_probes import kit
from introspection_probes.experiments import find
from introspection_probes.experiments.localisation.claims import LOCATING

EXAMPLE, SIMULATION = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/experiments/own-experiments.md").read_text(), re.S
)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("noise.py").write_text(EXAMPLE)
    return "noise.py"


def test_a_file_gets_the_whole_toolkit(file, model_folder, show):
    assert "Trials: 512" in introspect("run", file, "--model", model_folder, "--dry-run").output
    first = introspect("run", file, "--model", model_folder, "--set", "layer=1", "--out", "run")
    assert first.exit_code == 0 and "feels" in first.output
    run = ip.load_run("run", file)
    assert run.manifest["settings"] == {"layer": 1, "dose": 0.5, "texts": 16, "pressure": None}
    assert run.findings[0].low < run.findings[0].high
    assert ip.run(file, model_folder, out="run", layer=1, progress=False).trials.equals(run.trials)
    assert "differs in layer" in introspect("run", file, "--model", model_folder, "--out", "run").output
    page = show(Path("run/report.html").read_text("utf-8"))
    page.select_option("#filter-arm", "noise")
    assert page.inner_text("#matches") == "256 trials" and page.locator(".transcript mark").count()

    Path(file).write_text(EXAMPLE.replace('"feels"', '"senses"'))
    assert "senses" in introspect("report", "run", "--experiment", file).output


def test_the_manuals_responder_fools_it(file, capsys):
    exec(SIMULATION, {"ip": ip})
    assert capsys.readouterr().out.count("supported") == 3


def test_a_judge_function_gives_what_the_claim_gives(file):
    own = runpy.run_path(file)

    def judge(table):
        rows = kit.with_shams(table)
        shift, asked = (rows["log_odds"] - rows["sham"]).to_numpy(), (rows["keying"] == 1).to_numpy(bool)
        parts = kit.resample(
            lambda keep: {"naive": kit.mean(shift, keep & asked), "reversed": -kit.mean(shift, keep & ~asked)},
            {"texts": rows["text"], "wordings": rows["word"]},
        )
        both = kit.weakest(parts.values())
        claim = kit.Claim("feels", "Does the model feel noise?", "the model feels noise", "log-odds", smallest=0.25)
        return [kit.weigh(claim, both, parts["naive"], {"yes-bias": both})]

    by_function = kit.Experiment(own["Settings"], own["collect"], judge)
    assert_frame_equal(*(ip.simulate(each, lambda *_: None, runs=2) for each in (by_function, file)))


def test_measures_may_be_judged_without_being_listed_as_claims():
    ours = find("localisation")
    theirs = kit.Experiment(ours.settings, ours.collect, partial(kit.judge, measures=[LOCATING]))
    options = {"runs": 1, "layers": 1, "doses": 1, "sentences": 2}
    assert_frame_equal(*(ip.simulate(each, lambda *_: None, **options) for each in (ours, theirs)))


def test_no_folder_or_study_makes_code_run(file, model):
    ip.run(file, model, out="run", progress=False)
    Path(file).write_text("open('ran', 'w')")
    Path("study.toml").write_text(f'experiment = "{file}"')
    for result in (introspect("report", "run"), introspect("run", "study.toml")):
        assert result.exit_code == 1 and "only if you name it yourself" in result.output
    assert not Path("ran").exists()
    assert "must be an Experiment" in introspect("run", file).output and Path("ran").exists()
    assert "There is no file" in introspect("run", "missing.py").output


def test_an_object_runs(file, model):
    experiment = runpy.run_path(file)["EXPERIMENT"]
    run = ip.run(experiment, model, progress=False)
    assert ip.load_run(run.folder, experiment).findings[0].estimate == run.findings[0].estimate
    with pytest.raises(ip.InputError, match="is a run of custom, not of probe"):
        ip.load_run(run.folder, "probe")


def test_an_installed_package_adds_one_and_cannot_replace_ours(file, model, tmp_path, monkeypatch):
    info = tmp_path / "mine-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    points = "[introspection_probes.experiments]\nnoise = noise:EXPERIMENT\nprobe = noise:EXPERIMENT\n"
    (info / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    listed = introspect("list").output
    assert re.search(r"noise +not stated +From noise:EXPERIMENT", listed) and listed.count("noise:EXPERIMENT") == 1
    assert ip.load_run(ip.run("noise", model, progress=False).folder).findings[0].claim == "feels"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"word": word', '"id": word', "The label 'id' is a column of every run"),
        ('"target": "yes"', '"target": "Yes"', "not among the answers"),
        ('lab.take("Asking", kit.CHOICES, items)', "", "has no trials"),
        ("labels, kit.YES_OR_NO)", "labels)", "has no answers to choose among"),
        ('("sham", [])', '("none", [])', "256 prompts have no sham"),
    ],
)
def test_mistakes_in_an_experiment_are_named(file, model, old, new, message):
    Path(file).write_text(EXAMPLE.replace(old, new))
    with pytest.raises(ip.InputError, match=message):
        ip.run(file, model, progress=False)
