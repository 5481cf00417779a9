"""The results' pictures, and the interactive graph in Chromium."""

import re
import xml.etree.ElementTree as ET

import pytest
import tiny
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure
from pairs import ANSWERS, CLEAN, CORRUPTED, INJECTED, near_pairs

import introspection_probes as ip
from introspection_probes.drawing.graph import box_of, lay_out

NASTY = ["</script><img src=x onerror=alert(1)>", "$\\frac{$", "{{ 7*7 }}", "\n", "  "]


@pytest.fixture(scope="module")
def marked_up():
    """A model whose tokens 3 and up are markup, maths and white space."""
    model = tiny.model()
    decode = model.tokenizer.decode
    model.tokenizer.decode = lambda ids, **k: NASTY[ids[0] % len(NASTY)] if len(ids) == 1 else decode(ids, **k)
    return model


@pytest.fixture(scope="module")
def circuit(marked_up):
    return ip.find_circuit(marked_up, *near_pairs(8), keep=0.7)


RESULTS = {
    "resid": lambda model: ip.patch(model, CLEAN, CORRUPTED, ANSWERS),
    "long": lambda model: ip.patch(model, [5] * 200 + CLEAN, [5] * 200 + CORRUPTED, ANSWERS, "mlp"),
    "heads": lambda model: ip.patch(model, CLEAN, CORRUPTED, ANSWERS, "heads"),
    "attribution": lambda model: ip.attribute(model, CLEAN, CORRUPTED, ANSWERS),
    "ablation": lambda model: ip.ablate(model, CLEAN, CORRUPTED, ANSWERS, "1.1"),
    "lens": lambda model: ip.logit_lens(model, CLEAN),
    "lens of a metric": lambda model: ip.logit_lens(model, CLEAN, ANSWERS),
    "direct": lambda model: ip.logit_attribution(model, CLEAN, ANSWERS),
    "patterns": lambda model: ip.attention(model, CLEAN, ["1.1", "2.0"]),
    "all heads": lambda model: ip.attention(model, CLEAN),
    "one token": lambda model: ip.attention(model, [3]),
    "trace": lambda model: ip.trace(model, INJECTED),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_draws_itself_with_text_as_text(name, marked_up, tmp_path):
    result = RESULTS[name](marked_up)
    figure = result.figure()
    assert isinstance(figure, Figure)
    figure.savefig(tmp_path / "by-the-user.png", dpi=30)  # it would fail here if the dollar signs were read as maths
    assert DisplayFormatter().format(result)[0]["image/png"]
    for image in (image for axes in figure.axes for image in axes.images):
        assert image.norm(0) == (0.5 if image.cmap.name == "RdBu_r" else 0)


def test_a_heatmap_shows_the_effects_under_their_tokens(model):
    result = ip.patch(model, "the door was open", "the door was open".replace("was", "and"), ANSWERS)
    axes = result.figure().axes[0]
    assert (axes.images[0].get_array() == result.effects.numpy()).all()
    assert "".join(label.get_text() for label in axes.get_xticklabels()) == "thedoorwasopen"


def test_saving(circuit, tmp_path):
    for name in ("c.svg", "c.PNG", "c.html"):
        circuit.save(tmp_path / name)
    ids = {element.get("id") for element in ET.parse(tmp_path / "c.svg").iter()}
    assert {f"edge-{rank}" for rank in range(len(circuit.edges))} <= ids
    assert (tmp_path / "c.PNG").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ip.InputError, match="already exists"):
        circuit.save(tmp_path / "c.html")
    with pytest.raises(ip.InputError, match=r"End its name in \.png"):
        circuit.save(tmp_path / "c.txt")


def test_each_edge_runs_up_from_its_writer_to_its_reader(circuit):
    corners, curves = lay_out(circuit.edges)
    for (writer, reader, _), curve in zip(circuit.edges.itertuples(index=False), curves, strict=True):
        box = [corner for node, pair in corners.items() if box_of(node) == reader for corner in pair]
        for point, (low, *_, high) in ((curve[0], corners[writer]), (curve[-1], sorted(box, key=tuple))):
            assert (low - 3 <= point).all() and (point <= high + 3).all()
        assert curve[-1][1] > curve[0][1]


def test_the_graph_answers_to_hover_threshold_and_click(circuit, show):
    page, head = show(circuit.html()), circuit.heads[0]
    node = page.locator(f"#node-{head.replace('.', '-')} path")
    node.hover()
    assert page.inner_text("#about").startswith(f"{head}: {circuit.attribution.nodes[head]:+.2g}")
    touching = (circuit.edges["writer"] == head) | (circuit.edges["reader"] == box_of(head))
    assert page.locator(".faint").count() == (~touching).sum() > 0

    node.click()
    tokens = page.locator("#tokens span")
    assert tokens.all_text_contents() == [token.replace("\n", "↵") for token in circuit.attention.tokens]
    for query in (7, 4):
        tokens.nth(query).click()
        shown = [int(re.search(r"(\d+)%", each.get_attribute("title"))[1]) for each in tokens.all()]
        assert shown == (100 * circuit.attention[head][query]).round().tolist()

    page.fill("#threshold", "3")
    assert page.locator("[id^=edge-]:not(.weak)").count() == 3


def test_in_a_notebook_the_graph_is_live_and_without_scripts_a_picture(circuit, show):
    view = circuit._repr_html_()
    page = show(f"<!doctype html>{view}{view}")
    assert page.locator("iframe").count() == 2
    assert page.frame_locator("iframe").last.locator("#count").inner_text().startswith(f"{len(circuit.edges)} edges")
    still = show(re.sub(r'<script>.*?</script>| data-\w+="[^"]*"', "", view, flags=re.DOTALL))
    assert still.evaluate("document.querySelector('img').naturalWidth") > 700


def test_a_run_gives_its_figures(small_run):
    assert small_run.figure("Naming").axes[0].get_title() == "naive"
    assert small_run.figure("identifies").axes[0].get_yticklabels()[0].get_text() == "naive"
    with pytest.raises(ip.InputError, match="Did you mean 'detects'"):
        small_run.figure("detect")
