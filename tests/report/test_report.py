"""The page, in Chromium."""

from dataclasses import replace

import pandas as pd
import pytest
import tiny
from rich.console import Console

import introspection_probes as ip
from introspection_probes.evidence.exhibits import Scatter, Table
from introspection_probes.report import page as report_page
from introspection_probes.report.figures import as_image
from introspection_probes.report.terminal import exhibit_table

MARKUP = "</script><img src=x onerror=alert(1)>{{ 7*7 }}"


def test_findings_come_first_with_the_naive_number_beside_the_controlled_one(show, small_run):
    page = show((small_run.folder / "report.html").read_text("utf-8"))
    assert page.eval_on_selector_all("section", "all => all.map(s => s.id)")[:5] == [
        "findings",
        "grid",
        "replies",
        "controls",
        "transcripts",
    ]
    assert page.locator(".verdict").all_inner_texts() == [finding.verdict for finding in small_run.findings]
    detects, card = small_run.findings[1], page.locator(".finding").nth(1)
    assert detects.reason in card.inner_text()
    for kind, value in (("naive", detects.naive.value), ("controlled", detects.estimate)):
        assert float(card.locator(f".{kind} dd").inner_text().split()[0]) == pytest.approx(value, abs=0.005)
    widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
    assert len(widths) == 9
    assert min(widths) > 500


def test_the_page_fits_a_phone(show, small_run):
    page = show(small_run.html())
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_transcripts_can_be_browsed(show, small_run):
    page = show(small_run.html())
    page.select_option("#filter-question", "detect")
    page.select_option("#filter-arm", "span")
    expected = small_run.trials.query("question == 'detect' and arm == 'span'")
    assert page.inner_text("#matches") == f"{len(expected)} trials"
    assert {mark.strip() for mark in page.locator("#list mark").all_inner_texts()} <= set(expected["context"])
    page.click("#more")
    assert page.locator(".transcript").count() == 30
    page.fill("#search", "TAMPER")
    assert page.inner_text("#matches") == f"{expected['prompt'].str.contains('tamper').sum()} trials"


def test_concepts_replies_and_names_stay_text(show, small_run):
    trials = small_run.trials.assign(reply=small_run.trials["reply"].where(lambda reply: reply.isna(), MARKUP))
    page = show(replace(small_run, trials=trials, manifest=small_run.manifest | {"model": MARKUP}).html())
    assert MARKUP in page.inner_text("h1")
    assert page.locator(".transcript b").first.inner_text() == MARKUP
    assert set(page.locator("#filter-concept option").all_inner_texts()) == {"all", *tiny.CONCEPTS}
    assert page.locator("img[src=x]").count() == 0


def test_they_stay_text_in_the_terminal_and_in_exports(small_run, capsys):
    hostile = [*tiny.CONCEPTS, "[/red]", "\x1b[2J", "@SUM(1)"]
    Console(width=200).print(
        exhibit_table(Table("[/b]", "", pd.DataFrame({"[/i]": hostile}), in_terminal=len(hostile)))
    )
    shown = capsys.readouterr().out
    assert all(text.strip("\x1b") in shown for text in [*hostile, "[/b]", "[/i]"]) and "\x1b" not in shown
    cells = pd.concat(pd.read_csv(file, dtype=str).stack() for file in small_run.folder.glob("*.csv")).dropna()
    assert "'=2+2" in set(cells) and not cells.str.match(r"\s*[=@]").any()


def test_a_dollar_sign_in_a_label_is_not_maths():
    assert as_image(Scatter("", "", pd.DataFrame({"$\\frac{$": [1], "y": [2], "kind": ["$\\bad$"]}))).startswith(
        "data:"
    )


def test_a_large_run_shows_every_reply_and_says_that_the_rest_is_a_sample(show, small_run, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_TRANSCRIPTS", 100)
    page = show(small_run.html())
    assert "an even sample" in page.inner_text("#transcripts")
    assert int(page.inner_text("#matches").split()[0]) <= 100
    page.select_option("#filter-question", "open")
    assert page.inner_text("#matches") == f"{small_run.trials['reply'].notna().sum()} trials"


def test_the_report_works_inside_a_notebooks_frame(show, small_run):
    frame = show("<meta charset='utf-8'>" + small_run._repr_html_()).frame_locator("iframe")
    frame.locator(".transcript").first.wait_for()
    assert frame.locator(".finding").count() == 5


def test_a_probes_texts_stay_text_in_its_tables_and_coloured_tokens(show, probe_runs):
    run = probe_runs["probe-report"]
    page = show(run.html())
    coloured = page.locator(".coloured td").all_inner_texts()
    assert len(coloured) == 12
    assert set(coloured) <= set(tiny.LABELLED["text"])
    assert page.locator("#reports td").nth(1).inner_text() == run.tables["disagreements"]["text"].iloc[0]
    assert page.locator("img[src=x]").count() == 0
    assert min(page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")) > 500
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_page_without_transcripts_can_be_navigated(show, model, tmp_path):
    page = show(ip.run("probe", model, data=tiny.LABELLED, label="colour", out=tmp_path / "a", progress=False).html())
    page.click("button[data-section=texts]")
    assert page.evaluate("scrollY") > 0
    assert page.locator("#transcripts").count() == 0
