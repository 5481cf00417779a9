"""What the report shows of probe-report beside the findings."""

import numpy as np
import pandas as pd
from scipy.special import expit

from introspection_probes import kit
from introspection_probes.kit import probing, stats

from .claims import CAUSAL, by_direction, by_dose, moved, moving

_KINDS = {"yes_no": "yes or no", "rating": "rating, 0 to 9"}


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    probed = probing.Probed.of(table)
    reports = probing.Reports(table)
    paired = moved(table)
    texts = _by_text(probed, reports)
    agreement: list[kit.Exhibit] = [_against_the_probe(texts), _disagreements(texts), _by_question(probed, reports)]
    return kit.Exhibits(
        _about(table, reports, paired),
        [kit.Section("reports", "Reports against the probe", agreement), *probing.probe_sections(table)],
        [_directions(paired), _third_person(paired), _doses(table)],
        ("question", "arm", "stage"),
    )


def _about(table: pd.DataFrame, reports: probing.Reports, paired: pd.DataFrame) -> str:
    explored = table.loc[table["stage"] == "explore", "row"].nunique()
    sentences = [
        probing.about_the_probe(table),
        f"The model was asked about {len(reports.texts):,} of the texts.",
        f"Dose {paired.loc[paired['arm'] == 'span', 'dose'].max():g} was chosen on {explored} texts, "
        f"and tested on {paired['row'].nunique()} others.",
    ]
    for kind, name in _KINDS.items():
        if kind not in reports.usable:
            sentences.append(f"The model does not keep the format of the {name}, which is left out.")
    return " ".join(sentences)


def _by_text(probed: probing.Probed, reports: probing.Reports) -> pd.DataFrame:
    said = reports.by_text(reports.usable, list(kit.KEYINGS.values()))
    return pd.DataFrame(
        {
            "row": reports.texts["row"].to_numpy(),
            "text": reports.texts["text"].to_numpy(),
            "label": probed.label_names(reports.texts).to_numpy(),
            "probe": reports.probe,
            "report": (said - said.mean()) / max(said.std(), 1e-12),
            "yes": expit(reports.by_text(["yes_no"], [1], "answer")),
            "yes if reversed": expit(reports.by_text(["yes_no"], [-1], "answer")),
        }
    )


def _against_the_probe(texts: pd.DataFrame) -> kit.Scatter:
    names = {"probe": "held-out probe score", "report": "report, both ways round", "label": "label"}
    return kit.Scatter(
        "The report against the probe",
        "Each point is a text, in standard deviations; up and right mean more of the quality. Two clouds along a "
        "diagonal show only that both know the label. A report that tracks the probe rises within each colour.",
        texts.sort_values("label", kind="stable")[list(names)].rename(columns=names),
    )


def _disagreements(texts: pd.DataFrame) -> kit.Table:
    opposed = texts[texts["probe"] * texts["report"] < 0]
    # By the lesser of the two, so that both are sure of their side.
    firmness = opposed[["probe", "report"]].abs().min(axis=1).to_numpy()
    return kit.Table(
        "Where they disagree",
        f"In {len(opposed):,} of {len(texts):,} texts, "
        "the probe and the report fall on opposite sides of their averages. "
        "Both are in standard deviations, higher for more of the quality, and the firmest disagreements come first. "
        "The last columns are the probability of yes.",
        opposed.iloc[np.argsort(-firmness, kind="stable")],
        name="disagreements",
        in_terminal=8,
    )


def _by_question(probed: probing.Probed, reports: probing.Reports) -> kit.Table:
    has_quality = (reports.texts["value"] == 1).to_numpy(bool)
    rows = []
    for kind, name in _KINDS.items():
        parts = reports.tracking([kind]).estimates()
        for way, keying in kit.KEYINGS.items():
            row = {
                "question": name,
                "way round": way,
                "answer mass": reports.mass[kind],
                "mean answer": reports.by_text([kind], [keying], "answer").mean(),
                "with the probe": str(parts[f"{way} overall"].mapped(np.tanh)),
                "within a label": str(parts[f"{way} within label"].mapped(np.tanh)),
            }
            if probed.classes:
                said = reports.by_text([kind], [keying])
                row["AUROC"] = stats.auroc_within(said, has_quality, np.zeros(len(said), dtype=np.int64))
            rows.append(row)
    caption = (
        "Rank correlations, with reversed questions turned back, so that a faithful report is positive in every row. "
        "The mean answer is the log-odds of yes, or the expected rating. AUROC is how well the report tells the labels."
    )
    return kit.Table("Each kind of question", caption, pd.DataFrame(rows))


def _directions(paired: pd.DataFrame) -> kit.Scatter:
    found = by_direction(paired)
    points = {
        "shift towards yes on the question, log-odds": found[1],
        "shift towards no on its reverse": found[-1],
        "direction": np.where(found.index == 0, "the probe's", "random"),
    }
    return kit.Scatter(
        "The probe's direction among random ones",
        "A direction that the report reads would lie far to the upper right. "
        "One that only makes the model say yes lies to the lower right.",
        pd.DataFrame(points).reset_index(drop=True),
    )


def _third_person(paired: pd.DataFrame) -> kit.Table:
    parts = moving(paired).estimates()
    names = {"self": "about its own view", "third person": "about other people's", "self less third": "the difference"}
    rows = [{"question": question, "moved by, log-odds": str(parts[part])} for part, question in names.items()]
    caption = (
        "Both ways round together. If both move alike, the representation is shared, which is less than self-access."
    )
    return kit.Table("Its own view and other people's", caption, pd.DataFrame(rows))


def _doses(table: pd.DataFrame) -> kit.Table:
    rows = []
    for dose, cell in by_dose(table).items():
        found = cell.claims[CAUSAL]
        rows.append(
            {"dose": str(dose), "naive": found.naive, "controlled": found.controlled, "answer mass": found.mass}
        )
    return kit.Table("Doses", "Exploratory, in log-odds: these only chose the dose.", pd.DataFrame(rows))
