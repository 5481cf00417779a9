"""What a report shows of a probe."""

import numpy as np
import pandas as pd

from ...evidence.contrasts import with_columns
from ...evidence.decoding import claim_for
from ...evidence.exhibits import Coloured, Curves, Exhibit, Scatter, Section, Table
from .probed import Probed

_BAND = ["score", "low", "high"]


def about_the_probe(table: pd.DataFrame) -> str:
    """A few sentences on the first model's probe: its data, its layers, and its score on any second data set."""
    probed = Probed.of(table)
    sample = probed.sample
    labels = "labelled with numbers"
    if probed.classes:
        counts = np.bincount(sample.labels.astype(int)).tolist()
        labels = ", ".join(f"{count:,} {name}" for count, name in zip(counts, probed.classes, strict=True))
    by_fold = ", ".join(map(str, probed.texts.groupby("fold")["layer"].first()))
    about = (
        f"A {probed.layers['kind'].iloc[0]} probe on {len(probed.texts):,} texts ({labels}) in "
        f"{sample.groups.max() + 1:,} groups; no row was left out. The best layer is {probed.layer}. Each fold was "
        f"scored at a layer chosen without it: {by_fold}."
    )
    transfer = _transfer(table)
    if transfer.empty:
        return about
    row = transfer.loc[probed.layer]
    repeats = f", leaving out {row['repeats']:,} rows that it was trained on" if row["repeats"] else ""
    return (
        f"{about} On the second data set, layer {probed.layer}'s probe scores {row['score']:.2f} "
        f"({row['low']:.2f} to {row['high']:.2f}){repeats}."
    )


def probe_sections(table: pd.DataFrame, in_terminal: bool = False) -> list[Section]:
    """The scores by layer, and the texts at the best one."""
    probed = Probed.of(table)
    texts: list[Exhibit] = [_projection(probed), _token_by_token(table, probed)]
    return [
        Section("layers", "Layers", _by_layer(probed, _transfer(table), in_terminal)),
        Section("texts", f"Texts at layer {probed.layer}", texts),
    ]


def _transfer(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["stage"] == "transfer layer"].sort_values("layer").set_index("layer")


def _by_layer(probed: Probed, transfer: pd.DataFrame, in_terminal: bool) -> list[Exhibit]:
    layers = probed.layers.set_index("layer")
    metric = "auroc" if probed.classes else "r2"
    scores = layers[[*_BAND, "shuffled", "embeddings"]].rename(columns={"score": metric})
    bands = {"the probe": layers[_BAND]}
    if len(transfer):
        bands["on the second data set"] = transfer[_BAND]
        scores = scores.assign(transfer=transfer["score"])
    curves = Curves(
        "Score by layer",
        "Held-out scores with 95% intervals. The peak of such a curve is a little too high, because it was picked "
        "after the fact, so the finding picks the layer inside each training part.",
        bands,
        {"input embeddings alone": layers["embeddings"], "shuffled labels": layers["shuffled"]},
        claim_for(probed.sample.labels).unit,
        marked=probed.layer,
    )
    printed = len(scores) if in_terminal else 0
    return [curves, Table("Scores", "", scores.reset_index(), name="scores", folded=True, in_terminal=printed)]


def _projection(probed: Probed) -> Scatter:
    points = pd.DataFrame(probed.outputs("projection"), columns=["first principal component", "second"])
    return Scatter(
        "The activations",
        "Each point is a text, on the two directions in which the activations vary most. The labels played no part in "
        "finding them, so a property can be decodable and not show here.",
        points.assign(label=probed.label_names(probed.texts).to_numpy()).sort_values("label", kind="stable"),
        guide=None,
    )


def _token_by_token(table: pd.DataFrame, probed: Probed) -> Coloured:
    own = with_columns(table[table["role"] == "first"], "tokens", "token_scores")
    rows = own.dropna(subset="tokens").sort_values(["value", "row"])
    middle = 0.0
    if len(probed.classes) == 2:
        ends = (probed.classes[0], probed.classes[1])
    elif probed.classes:
        ends = ("another class", "its own class")
    else:
        ends = ("lower", "higher")
        middle = float(probed.texts["value"].mean())
    names = [f"{name:g}" if isinstance(name, float) else name for name in probed.label_names(rows)]
    return Coloured(
        "Token by token",
        "A random sample of the texts, with the probe's output at each token. It was trained on these texts, at one "
        "place in each, so the other tokens are an illustration and no evidence.",
        [
            (name, list(tokens), [score - middle for score in scores])
            for name, tokens, scores in zip(names, rows["tokens"], rows["token_scores"], strict=True)
        ],
        ends,
    )
