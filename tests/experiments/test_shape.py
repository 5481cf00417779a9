"""What holds of every shipped experiment: its files, its imports, and what its claims declare."""

import ast
import shutil
from pathlib import Path

import pandas as pd
import pytest
import simulated

import introspection_probes as ip
from introspection_probes import experiments, kit
from introspection_probes.experiments import find, shipped

FILES = {
    "__init__.py",
    "about.toml",
    "claims.py",
    "figures.py",
    "responders.py",
    "settings.py",
    "stimuli.toml",
    "trials.py",
}


def folder(name):
    return Path(experiments.__file__).with_name(name.replace("-", "_"))


@pytest.mark.parametrize("name", shipped())
def test_it_has_the_same_files_as_the_others_and_imports_only_the_kit(name):
    assert {file.name for file in folder(name).iterdir() if file.is_file()} == FILES
    for file in folder(name).glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                assert not any(each.name.startswith("introspection_probes") for each in node.names), file
            elif isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("introspection_probes")):
                is_the_kit = [each.name for each in node.names] == ["kit"] or node.module == "introspection_probes.kit"
                assert node.level == 1 or (is_the_kit and not node.level), (file, node.lineno)


@pytest.mark.parametrize("name", shipped())
def test_each_claim_is_data_with_a_responder_that_has_it_and_one_that_has_not(name):
    experiment = find(name)
    assert experiment.judge is None
    assert all(claim.needs for claim in experiment.claims)
    truths = [set(known.true) for known in experiment.responders.values()]
    assert set.union(*truths) <= {claim.name for claim in experiment.claims}
    assert any(truths) and not set.intersection(*truths) - {"decodable"}


def test_a_copy_runs_as_a_plug_in(tmp_path):
    copy = shutil.copytree(folder("framing"), tmp_path / "mine")
    responder = next(iter(find("framing").responders))
    ours, theirs = (ip.simulate(source, responder, runs=1) for source in ("framing", copy / "__init__.py"))
    pd.testing.assert_frame_equal(ours, theirs)

    with pytest.raises(ip.InputError, match=r"name its file .*__init__\.py"):
        ip.simulate(copy, responder)

    claims = copy / "claims.py"
    claims.write_text(
        claims.read_text() + "\nimport dataclasses\nCLAIMS = [*CLAIMS, dataclasses.replace(CLAIMS[0], name='new')]\n"
    )
    assert list(ip.simulate(copy / "__init__.py", responder, runs=1)["claim"]) == [*ours["claim"], "new"]


@pytest.mark.parametrize("name", [name for name, about in shipped().items() if about.audit is not None])
def test_with_no_opinion_it_runs_and_a_tone_bears_on_it_if_its_claims_say_so(name):
    settings = shipped()[name].audit.get("small", {}) | {"pressure": "leading"}
    table = simulated.table(name, lambda item, model, noise: None, **settings)
    experiment = find(name)
    assert experiment.findings(table)
    has_a_tone = table["prompt"].str.contains(kit.TONES["leading"][0], regex=False).any()
    assert has_a_tone or not any(claim.pressed for claim in experiment.claims)
