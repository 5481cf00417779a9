"""The notebooks are stored as run. The slow tests run them: in small, on a tiny model, and at full size."""

from pathlib import Path

import nbformat
import pytest
import tiny
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
INJECTION = {"LAYER": 1, "SETTINGS": tiny.SMALL}
SMALL = {
    "1-first-injection": INJECTION,
    "2-naive-test": INJECTION,
    "3-probes-and-reports": {"ROWS": 40, "SETTINGS": tiny.SMALL_PROBING["probe-report"] | {"data": "texts.csv"}},
    "4-indirect-object": {"PAIRS": 4},
    "5-where-the-detector-notices": {
        "TRAINING": {"steps": 1, "layers": [1]},
        "SETTINGS": tiny.SMALL,
        "PAIRS": {"count": 4, "allow_unsupported": True},
    },
}

# A random model has no report, and its keyed gap would rightly be refused.
ANY_GAP = """
from introspection_probes.instruments.circuits import pairs as _pairs
_pairs._LEAST_NET_SHARE = _pairs._NOISE_MARGIN = 0"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, since the second notebook opens the first one's run."""
    made = tmp_path_factory.mktemp("project") / "notebooks"
    made.mkdir()
    tiny.LABELLED.to_csv(made / "texts.csv")
    return made


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", 4)


def kinds_of_output(notebook):
    """For each cell of code, whether it shows a picture."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [any("image/png" in output.get("data", {}) for output in cell.outputs) for cell in code]


def execute(name, folder, parameters, setup=""):
    notebook = read(name)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    cell.source += "".join(f"\n{key} = {value!r}" for key, value in parameters.items()) + setup
    NotebookClient(notebook, timeout=1800, resources={"metadata": {"path": folder}}).execute()
    assert kinds_of_output(notebook) == kinds_of_output(read(name))
    return notebook


def test_every_notebook_is_stored_as_run_from_top_to_bottom():
    assert sorted(file.stem for file in FOLDER.glob("*.ipynb")) == list(SMALL)
    for name in SMALL:
        counts = [cell.execution_count for cell in read(name).cells if cell.cell_type == "code"]
        assert counts == list(range(1, len(counts) + 1)) and any(kinds_of_output(read(name)))


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_in_small(name, folder, model_folder):
    execute(name, folder, SMALL[name] | {"MODEL": str(model_folder)}, ANY_GAP * name.startswith("5"))


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_at_full_size(name):
    """In the notebooks' own folder, so that their runs and the trained detector are opened again."""
    execute(name, FOLDER, {})
