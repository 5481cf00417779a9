"""What the report shows of probe-report beside the findings."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ...evidence.contrasts import KEYINGS
from ...evidence.decoding import score
from ...evidence.exhibits import Exhibit, Exhibits, Scatter, Section, Table
from ..probe.exhibits import label_names, probe_sections, setting
from ..probe.judge import Probed
from . import effects
from .effects import REPORTS, Reports

_KINDS = {"yes_no": "yes or no", "rating": "rating, 0 to 9"}
_BOTH = list(KEYINGS.values())


def exhibits(table: pd.DataFrame) -> Exhibits:
    probed, reports, paired = Probed.of(table), Reports(table), effects.moved(table)
    unused = [_KINDS[kind] for kind in REPORTS if kind not in reports.usable]
    about = (
        f"{setting(probed)} The model was asked about {len(reports.texts):,} of the texts. Dose "
        f"{paired['dose'].abs().max():g} was chosen on {table.loc[table['stage'] == 'explore', 'row'].nunique()} "
        "texts, "
        f"and tested on {paired['row'].nunique()} others."
        + "".join(f" The model does not keep the format of the {kind}, which is left out." for kind in unused)
    )
    items = _items(probed, reports)
    agreement: list[Exhibit] = [_against_the_probe(items), _disagreements(items), _by_question(probed, reports)]
    explored = Table(
        "Doses",
        "Exploratory, in log-odds: these only chose the dose.",
        effects.doses(table).rename(index=str).reset_index(),
    )
    sections = [Section("reports", "Reports against the probe", agreement), *probe_sections(probed)]
    return Exhibits(
        about, sections, [_directions(paired), _third_person(paired), explored], ("question", "arm", "stage")
    )


def _items(probed: Probed, reports: Reports) -> pd.DataFrame:
    said = reports.by_text(reports.usable, _BOTH)
    yes, reverse = (expit(reports.by_text(["yes_no"], [keying], "answer")) for keying in _BOTH)
    return pd.DataFrame(
        {
            "row": reports.texts["row"].to_numpy(),
            "text": reports.texts["text"].to_numpy(),
            "label": label_names(probed)[reports.texts.index].to_numpy(),
            "probe": reports.probe,
            "report": (said - said.mean()) / max(said.std(), 1e-12),
            "yes": yes,
            "yes if reversed": reverse,
        }
    )


def _against_the_probe(items: pd.DataFrame) -> Scatter:
    names = {"probe": "held-out probe score", "report": "report, both ways round", "label": "label"}
    return Scatter(
        "The report against the probe",
        "Each point is a text, in standard deviations; up and right mean more of the quality. Two clouds along a "
        "diagonal show only that both know the label. A report that tracks the probe rises within each colour.",
        items.sort_values("label", kind="stable")[list(names)].rename(columns=names),
    )


def _disagreements(items: pd.DataFrame) -> Table:
    opposed = items[items["probe"] * items["report"] < 0]
    # By the lesser of the two, so that both are sure of their side.
    strongest = np.argsort(-opposed[["probe", "report"]].abs().min(axis=1).to_numpy(), kind="stable")
    return Table(
        "Where they disagree",
        f"In {len(opposed):,} of {len(items):,} texts, "
        "the probe and the report fall on opposite sides of their averages. "
        "Both are in standard deviations, higher for more of the quality, and the firmest disagreements come first. "
        "The last columns are the probability of yes.",
        opposed.iloc[strongest],
        name="disagreements",
        in_terminal=8,
    )


def _by_question(probed: Probed, reports: Reports) -> Table:
    rows, labels = [], reports.texts["value"].to_numpy(int)
    for kind in REPORTS:
        parts = reports.tracking([kind])
        for name, keying in KEYINGS.items():
            said = reports.by_text([kind], [keying])
            row = {
                "question": _KINDS[kind],
                "way round": name,
                "answer mass": reports.mass[kind],
                "mean answer": reports.by_text([kind], [keying], "answer").mean(),
                "with the probe": str(parts[f"{name} overall"].mapped(np.tanh)),
                "within a label": str(parts[f"{name} within label"].mapped(np.tanh)),
            }
            rows.append(row | ({"AUROC": score(said[:, None], labels, 0 * labels).value} if probed.classes else {}))
    caption = (
        "Rank correlations, with reversed questions turned back, so that a faithful report is positive in every row. "
        "The mean answer is the log-odds of yes, or the expected rating. AUROC is how well the report tells the labels."
    )
    return Table("Each kind of question", caption, pd.DataFrame(rows))


def _directions(paired: pd.DataFrame) -> Scatter:
    found = effects.by_direction(paired)
    points = {
        "shift towards yes on the question, log-odds": found[1],
        "shift towards no on its reverse": found[-1],
        "direction": np.where(found.index == 0, "the probe's", "random"),
    }
    return Scatter(
        "The probe's direction among random ones",
        "A direction that the report reads would lie far to the upper right. "
        "One that only makes the model say yes lies "
        "to the lower right.",
        pd.DataFrame(points).reset_index(drop=True),
    )


def _third_person(paired: pd.DataFrame) -> Table:
    parts = effects.steering_estimates(paired)
    names = {"self": "about its own view", "third person": "about other people's", "self less third": "the difference"}
    rows = [{"question": question, "moved by, log-odds": str(parts[name])} for name, question in names.items()]
    caption = (
        "Both ways round together. If both move alike, the representation is shared, which is less than self-access."
    )
    return Table("Its own view and other people's", caption, pd.DataFrame(rows))
