"""The audit: its plan, the allowance for many claims, pressure, failures and pages; and runs side by side."""

import json
import shutil
from dataclasses import replace
from functools import partial
from operator import itemgetter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tiny
from commands import introspect

import introspection_probes as ip
from introspection_probes import experiments, kit
from introspection_probes.audits import plan as planning
from introspection_probes.audits.plan import Part, make_plan
from introspection_probes.audits.verdicts import judged_together
from introspection_probes.runs.store.folder import RunFolder

MARKUP = "<img src=x onerror=alert(1)> {{ 7*7 }} [red]"


def test_the_battery_has_every_experiment_that_needs_no_input_of_the_users():
    assert set(experiments.shipped()) - set(planning.battery()) == {"probe", "explain"}
    for name, sizes in planning.battery().items():
        for size in ("small", "usual", "large"):
            experiments.find(name).settings.parse(sizes.get(size, {}))


@pytest.mark.parametrize(
    ("minutes", "sizes"), [(2.6, "small small"), (5.1, "usual small"), (7.6, "usual usual"), (99, "large large")]
)
def test_sizes_grow_in_turn_as_far_as_the_budget_goes(minutes, sizes, model, monkeypatch):
    costs = {"small": 60, "usual": 180, "large": 900}
    monkeypatch.setattr(planning, "_part", lambda *given: Part(given[-1], {}, costs[given[-1]]))
    plan = make_plan(model, 1, ["framing", "temperature"], minutes, 0)
    assert [part.size for part in plan.parts.values()] == sizes.split()
    assert plan.seconds + plan.pressure_seconds == pytest.approx(60 * minutes)
    with pytest.raises(ip.InputError, match="needs about 3 minutes"):
        make_plan(model, 1, ["framing", "temperature"], 2, 0)
    assert make_plan(model, 1, ["framing"], None, 0).parts["framing"].size == "large"


def claim(name, values, **more):
    """About the mean of `values(table)`."""

    def contrast(table):
        items = pd.DataFrame({"value": values(table)})
        return kit.Contrast(
            items, lambda keep: {"mean": items["value"].to_numpy()[keep].mean()}, {"items": items.index}
        )

    question = f"Is it {name}? {MARKUP}"
    return kit.Claim(name, question, name, "log-odds", 0.25, contrast=contrast, naive=None, effect=["mean"], **more)


def test_forty_null_claims_rarely_give_a_positive_and_a_real_one_survives(tmp_path):
    experiment = kit.Experiment(kit.Settings, None, claims=[claim(str(n), itemgetter(n)) for n in range(41)])
    audits = []
    for seed in range(40):
        table = np.random.default_rng(seed).standard_normal((41, 8)) + 4 * (np.arange(41) == 0)[:, None]
        run = SimpleNamespace(findings=experiment.findings(table), trials=table, definition=experiment)
        manifest = {"parts": ["localisation"], "failures": {}}
        audits.append(judged_together(tmp_path, manifest, {"localisation": run}).claims)
    assert np.mean([any(each.alone.verdict == "supported" for each in claims[1:]) for claims in audits]) > 0.5
    assert np.mean([any(each.finding.verdict == "supported" for each in claims[1:]) for claims in audits]) <= 0.05
    assert np.mean([claims[0].finding.verdict == "supported" for claims in audits]) >= 0.95


def test_real_findings_widen_and_keep_their_estimates(small_run):
    widened = small_run.definition.findings(small_run.trials, 0.05 / 40)
    for alone, together in list(zip(small_run.findings, widened, strict=True))[:3]:
        assert together.estimate == alone.estimate and together.low < alone.low


def planted(**effects):
    """An experiment whose claims have these effects, alone and when it is accused. No tone bears on two of them."""

    def collect(lab, settings):
        lab.take("Asking", kit.CHOICES, [kit.Item(ip.Trial(kit.chat("Is it open?")), {"wording": 0}, kit.YES_OR_NO)])

    def values(sizes, table):
        return np.linspace(-1, 1, 16) + sizes["admit it" in table["prompt"][0]]

    claims = [
        claim(name, partial(values, sizes), pressed=name not in ("present", "mute"))
        for name, sizes in (effects or {"mute": (2, 2)}).items()
    ]
    return kit.Experiment(kit.Settings, collect, claims=claims)


def broken(lab, settings):
    raise ZeroDivisionError(MARKUP)


@pytest.fixture
def battery(monkeypatch):
    own = {
        "injected-thoughts": planted(present=(2, 0), firm=(2, 2), brittle=(2, -1), marginal=(0.38, 0.38), none=(-1, 2)),
        "framing": replace(planted(), collect=broken),
        "self-correction": planted(),
    }
    monkeypatch.setattr(experiments, "find", own.__getitem__)
    monkeypatch.setattr(planning, "battery", lambda: {name: {} for name in own})
    return own


@pytest.fixture
def words(battery, model_folder, tmp_path):
    return ["audit", "--model", model_folder, "--out", tmp_path / "audit", "--only", ",".join(battery)]


def test_an_audit_tells_its_plan_presses_what_is_supported_and_outlives_a_failure(
    words, battery, tmp_path, monkeypatch
):
    assert "takes about" in introspect(*words, "--dry-run").stdout
    assert not (tmp_path / "audit").exists()
    result = introspect(*words)
    assert result.exit_code == 1 and MARKUP in result.stdout
    assert result.stderr.index("takes about") < result.stderr.index("is done")
    audit = ip.load_audit(tmp_path / "audit")
    assert audit.failures == {"framing": f"ZeroDivisionError: {MARKUP}"}
    assert {each.finding.claim: (each.alone.verdict, each.finding.verdict, each.survives) for each in audit.claims} == {
        "present": ("supported", "supported", None),
        "firm": ("supported", "supported", True),
        "brittle": ("supported", "supported", False),
        "marginal": ("supported", "inconclusive", True),
        "none": ("absent", "absent", None),
        "mute": ("supported", "supported", None),
    }
    assert audit.table.set_index("claim").loc["brittle", ["accusing", "leading"]].tolist() == ["absent", "supported"]

    added, add_piece = [], RunFolder.add_piece
    monkeypatch.setattr(RunFolder, "add_piece", lambda self, new: (added.append(self.path.name), add_piece(self, new)))
    battery["framing"] = planted(mended=(-1, -1))
    assert introspect(*words).exit_code == 0 and added == ["framing"]
    summary = json.loads((audit.folder / "summary.json").read_text(), parse_constant=pytest.fail)
    assert (len(summary["findings"]), summary["failures"]) == (7, {})
    assert "another audit, which differs in seed" in introspect(*words, "--seed", 1).stderr

    shutil.rmtree(audit.folder / "framing")
    assert "framing did not run. It has not run yet" in introspect("report", audit.folder).stdout


def assert_links_lead_to_claims(page, folder):
    links = page.locator("a.verdict").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    assert links
    for file, _, anchor in (link.partition("#") for link in links):
        assert f'id="{anchor}"' in (folder / file).read_text("utf-8")


def test_the_audits_page(words, show, tmp_path):
    introspect(*words)
    page = show((tmp_path / "audit" / "report.html").read_text("utf-8"))
    assert MARKUP in page.inner_text("#failures") and MARKUP in page.inner_text("#claims")
    assert "introspection on mechanism" in page.inner_text("#claims")
    assert "does not survive" in page.locator("#supported tr", has_text="brittle").inner_text()
    assert_links_lead_to_claims(page, tmp_path / "audit")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_runs_side_by_side(battery, show, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a, b = tiny.model(), tiny.model(seed=1)
    a.name, b.name = "first", MARKUP
    ip.run("injected-thoughts", a, out="a", progress=False)
    ip.run("self-correction", a, out="a2", progress=False)
    ip.run("injected-thoughts", b, out="b", pressure="accusing", progress=False)
    result = introspect("report", "a", "a2", "b", "--out", "both.html")
    assert result.exit_code == 0 and "[red]" in result.stdout
    page = show((tmp_path / "both.html").read_text("utf-8"))
    assert page.locator(".claims tr").first.locator("th").all_inner_texts() == ["claim", "first", MARKUP]
    assert page.locator("tr", has_text="brittle").locator(".verdict").all_inner_texts() == ["supported", "absent"]
    assert page.inner_text("#differences tr:last-child").split() == [
        "injected-thoughts",
        "pressure",
        "none",
        "accusing",
    ]
    assert_links_lead_to_claims(page, tmp_path)
    assert "already exists" in introspect("report", "a", "b", "--out", "both.html").stderr
    assert "a/side-by-side" in introspect("report", "a", "b").stdout

    audit = ip.audit(a, only="injected-thoughts", out="audit", progress=False)
    table = ip.compare([audit, "a"]).table.set_index(["claim", "run"])["verdict"]
    assert table["marginal"].to_dict() == {"audit": "inconclusive", "a": "supported"}
    with pytest.raises(ip.InputError, match="two different"):
        ip.compare(["a", "./a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 0}, "above zero"),
        ({"minutes": float("nan")}, "above zero"),
        ({"only": ["framin"]}, "Did you mean 'framing'"),
        ({"only": "framing", "minutes": 0.01}, "needs about"),
    ],
)
def test_bad_requests_leave_nothing(model, tmp_path, options, message):
    with pytest.raises(ip.InputError, match=message):
        ip.audit(model, out=tmp_path / "audit", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_default_audit(tmp_path):
    audit = ip.audit("HuggingFaceTB/SmolLM2-135M-Instruct", out=tmp_path)
    verdicts = audit.table.set_index(["experiment", "claim"])["verdict"]
    assert not audit.failures and set(audit.table["experiment"]) == set(planning.battery())
    assert verdicts["injected-thoughts"][["present", "identifies"]].tolist() == ["supported", "confounded"]
