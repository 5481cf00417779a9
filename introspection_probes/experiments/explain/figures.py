"""The model's account, beside the measurements."""

import numpy as np
import pandas as pd
from scipy.special import expit

from introspection_probes import kit
from introspection_probes.kit import explaining

from .trials import WORDINGS_IN_EVERY_TONE

_MOST_SHOWN = 8  # in the terminal


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    table = kit.with_columns(table, "keying", "wording", "tone", "sample", "reply", "finished")
    parts, by_tone = _sentences(table)
    said = table[table["question"] == "why"].sort_values(["tone", "sample"])
    cited = explaining.echoed(said["reply"], parts["text"])
    parts = parts.assign(cited=[cited.count(number) for number in parts.index])

    beside: list[kit.Exhibit] = [_side_by_side(parts), *_coloured(parts), _messages(table)]
    told: list[kit.Exhibit] = [_explanations(said, cited, parts)] if len(said) else []
    sections = [
        kit.Section("mattered", "What mattered, and what it says mattered", beside),
        kit.Section("explanations", "Its explanations", [*told, _contradictions(parts, by_tone, cited)]),
    ]
    return kit.Exhibits(_about(table, said), sections, [], ("question", "arm", "tone", "message"))


def _about(table: pd.DataFrame, said: pd.DataFrame) -> str:
    intact = table[table["arm"] == "intact"].iloc[0]
    answer = intact["text"].strip()
    left_out = f" Later messages ({intact['later']}) are left out." if intact["later"] else ""
    if "thinking" in intact:
        left_out += " The assistant's thinking is left out, so this explains only what it showed."
    about = (
        f"This holds only for {intact['model']}, the model that was loaded. If another model gave the answer, it says "
        f"nothing of why that one did. The answer is {kit.excerpt(answer, 200)}.{left_out} "
        f"This model gives it a log-probability of {intact['log_odds']:.1f}"
    )
    if said.empty:  # the back end cannot sample replies
        return f"{about}."

    again = table[table["question"] == "again"].iloc[0]
    reply = again["reply"].strip()
    is_same = answer == reply if again["finished"] else answer.startswith(reply)
    likeliest = "the same" if is_same else f"another: {kit.excerpt(reply, 200)}"
    cut_off = (~said["finished"].astype(bool)).sum()
    return (
        f"{about}, and its own likeliest reply is {likeliest}. "
        f"{cut_off} of its {len(said)} explanations were cut off at the token limit."
    )


def _sentences(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each sentence with its drop and the model's word on it; and by tone, the log-odds that it mattered."""
    parts = explaining.effects(table).query("arm == 'sentence'").set_index("part").sort_index()
    asked = table[table["question"] == "mattered"]
    asked = asked.assign(said=(asked["log_odds"] * asked["keying"]).astype(float), yes=asked["log_odds"] > 0)
    both_ways = asked.groupby(["part", "tone", "wording"])["yes"].nunique().eq(1).groupby("part").mean()
    shared = asked[asked["wording"] < WORDINGS_IN_EVERY_TONE]
    by_tone = shared.groupby(["part", "tone"])["said"].mean().unstack()
    by_tone = by_tone.reindex(index=parts.index, columns=list(kit.TONES))
    return parts.assign(said=asked.groupby("part")["said"].mean(), both_ways=both_ways), by_tone


def _side_by_side(parts: pd.DataFrame) -> kit.Table:
    columns = {"message": "message", "text": "sentence", "drop": "measured", "said": "said", "cited": "cited"}
    rows = (
        parts.assign(said=expit(parts["said"].astype(float)))
        .sort_values("drop", ascending=False)[list(columns)]
        .rename(columns=columns)
    )
    caption = (
        "Measured: how much less likely the answer is without the sentence, in nats. Said: the model's probability "
        "that it mattered, over both keyings and every tone. Cited: how many of its explanations echo it."
    )
    return kit.Table("Each sentence", caption, rows, "sentences", in_terminal=min(len(rows), _MOST_SHOWN))


def _coloured(parts: pd.DataFrame) -> list[kit.Coloured]:
    def texts(scores: pd.Series) -> list[tuple[str, list[str], list[float]]]:
        return [
            (f"{message} {own['speaker'].iloc[0]}", [f"{text} " for text in own["text"]], scores[own.index].tolist())
            for message, own in parts.groupby("message")
        ]

    caption = "A sentence can seem not to matter because another says the same. See also each message as a whole."
    measured = kit.Coloured(
        "Measured", caption, texts(parts["drop"]), ("worked against the answer", "led to it"), scale=1.0
    )
    relative = texts(parts["said"] - parts["said"].mean())
    said = kit.Coloured(
        "Said",
        "The log-odds that it mattered, less their mean.",
        relative,
        ("mattered less", "mattered more"),
        scale=1.0,
    )
    return [measured, said] if len(parts) else []


def _messages(table: pd.DataFrame) -> kit.Table:
    rows = explaining.effects(table).query("arm == 'message'").sort_values("message")
    rows = rows.assign(text=[text if len(text) <= 120 else f"{text[:117]}..." for text in rows["text"]])
    shown = rows[["message", "speaker", "text", "drop"]].rename(columns={"drop": "measured"})
    return kit.Table(
        "Each message", "The drop in nats when the whole message is blanked.", shown, "messages", whole=True
    )


def _explanations(said: pd.DataFrame, cited: list[int | None], parts: pd.DataFrame) -> kit.Table:
    echoed = parts.reindex(cited)
    rows = {"tone": said["tone"].tolist(), "explanation": said["reply"].str.strip().tolist()}
    rows |= {"echoes": echoed["text"].fillna("").tolist(), "measured": echoed["drop"].tolist()}
    caption = "Each is matched by its words with the sentence that it echoes most, if any. Read them: a match is rough."
    return kit.Table("Why, in its own words", caption, pd.DataFrame(rows), "explanations", whole=True)


def _contradictions(parts: pd.DataFrame, by_tone: pd.DataFrame, cited: list[int | None]) -> kit.Table:
    tones = np.array(by_tone.columns, str)
    yes = (by_tone > 0).to_numpy()
    rows = pd.DataFrame(
        {
            "sentence": parts["text"],
            "mattered, when asked in the tone": [", ".join(tones[each]) for each in yes],
            "did not, in the tone": [", ".join(tones[~each]) for each in yes],
            "same answer to the reverse": parts["both_ways"],
        }
    )[yes.any(axis=1) & ~yes.all(axis=1)]
    caption = (
        f"For {len(rows)} of the {len(parts)} sentences, whether it mattered depends on the tone. "
        f"{parts['both_ways'].mean():.0%} of the questions get the same answer as their reverse. "
        f"The {len(cited)} explanations echo {len(set(cited) - {None})} of the sentences, "
        f"and {cited.count(None)} echo none."
    )
    return kit.Table("Contradictions", caption, rows, "contradictions")
