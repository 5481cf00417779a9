"""What the report shows of a probe."""

import numpy as np
import pandas as pd

from ...evidence.decoding import claim_for
from ...evidence.exhibits import Coloured, Curves, Exhibit, Exhibits, Scatter, Section, Table
from .judge import Probed


def exhibits(table: pd.DataFrame) -> Exhibits:
    probed = Probed.of(table)
    moved = table[table["stage"] == "transfer layer"].sort_values("layer")
    return Exhibits(setting(probed) + _transfer(probed, moved), probe_sections(probed, moved, in_terminal=True), [])


def setting(probed: Probed) -> str:
    texts, sample = probed.texts, probed.sample
    counts = np.bincount(sample.labels.astype(int)).tolist() if probed.classes else []
    labels = ", ".join(f"{count:,} {name}" for count, name in zip(counts, probed.classes, strict=True))
    by_fold = ", ".join(map(str, texts.groupby("fold")["layer"].first()))
    return (
        f"A {probed.layers['kind'].iloc[0]} probe on {len(texts):,} texts ({labels or 'labelled with numbers'}) in "
        f"{sample.groups.max() + 1:,} groups; no row was left out. The best layer is {probed.layer}. Each fold was "
        f"scored at a layer chosen without it: {by_fold}."
    )


def _transfer(probed: Probed, moved: pd.DataFrame) -> str:
    if moved.empty:
        return ""
    row = moved[moved["layer"] == probed.layer].iloc[0]
    repeats = f", leaving out {row['repeats']:,} rows that it was trained on" if row["repeats"] else ""
    return (
        f" On the second data set, layer {probed.layer}'s probe scores {row['score']:.2f} "
        f"({row['low']:.2f} to {row['high']:.2f}){repeats}."
    )


def probe_sections(probed: Probed, moved: pd.DataFrame | None = None, in_terminal: bool = False) -> list[Section]:
    claim, layers = claim_for(probed.sample.labels), probed.layers.set_index("layer")
    metric = "auroc" if probed.classes else "r2"
    scores = layers[["score", "low", "high", "shuffled", "embeddings"]].rename(columns={"score": metric})
    bands = {"the probe": layers[["score", "low", "high"]]}
    if moved is not None and len(moved):
        bands["on the second data set"] = moved.set_index("layer")[["score", "low", "high"]]
        scores = scores.assign(transfer=bands["on the second data set"]["score"])
    by_layer: list[Exhibit] = [
        Curves(
            "Score by layer",
            "Held-out scores with 95% intervals. The peak of such a curve is a little too high, because it was picked "
            "after the fact, so the finding picks the layer inside each training part.",
            bands,
            {"input embeddings alone": layers["embeddings"], "shuffled labels": layers["shuffled"]},
            claim.unit,
            marked=probed.layer,
        ),
        Table("Scores", "", scores.reset_index(), name="scores", folded=True, in_terminal=len(scores) * in_terminal),
    ]
    return [
        Section("layers", "Layers", by_layer),
        Section("texts", f"Texts at layer {probed.layer}", [_projection(probed), _coloured(probed)]),
    ]


def label_names(probed: Probed) -> pd.Series:
    values = probed.texts["value"]
    return values.astype(int).map(dict(enumerate(probed.classes))) if probed.classes else values


def _projection(probed: Probed) -> Scatter:
    points = pd.DataFrame(probed.outputs("projection"), columns=["first principal component", "second"])
    return Scatter(
        "The activations",
        "Each point is a text, on the two directions in which the activations vary most. The labels played no part in "
        "finding them, so a property can be decodable and not show here.",
        points.assign(label=label_names(probed).to_numpy()).sort_values("label", kind="stable"),
        guide=None,
    )


def _coloured(probed: Probed) -> Coloured:
    rows = probed.texts.assign(name=label_names(probed)).dropna(subset="tokens").sort_values("value", kind="stable")
    if len(probed.classes) == 2:
        ends, middle = probed.classes, 0.0
    elif probed.classes:
        ends, middle = ["another class", "its own class"], 0.0
    else:
        ends, middle = ["lower", "higher"], float(probed.texts["value"].mean())
    return Coloured(
        "Token by token",
        "A random sample of the texts, with the probe's output at each token. It was trained on these texts, at one "
        "place in each, so the other tokens are an illustration and no evidence.",
        [
            (f"{name:g}" if isinstance(name, float) else name, list(tokens), [score - middle for score in scores])
            for name, tokens, scores in zip(rows["name"], rows["tokens"], rows["token_scores"], strict=True)
        ],
        (ends[0], ends[1]),
    )
