"""An experiment with every kind of step, in many small pieces, that takes about a second on a tiny model."""

from dataclasses import replace

import introspection_probes as ip
from introspection_probes import kit

WORDS = ["ocean", "bread", "door", "mind"]


def collect(lab, settings):
    vectors, texts = lab.vectors(WORDS, [1], "word", ["lamp", "stone"]), ip.stimuli("truth")["text"][:60]
    changes = [[], *([ip.Inject(vectors[word, 1], 1, start=2, dose=0.5)] for word in WORDS)]
    asked = [kit.Item(ip.Trial(text, each), {"target": "yes"}, kit.YES_OR_NO) for text in texts for each in changes]
    lab.take("Asking", replace(kit.CHOICES, piece=12), asked)

    sampling = replace(kit.replies(4, 1.0, lab.seed), piece=12)

    def then(item, said):
        if item.labels["turn"] == 0:
            yield sampling, kit.Item(ip.Trial(f"{item.trial.prompt}{said['reply']} And?"), {"turn": 1})

    lab.converse("Talking", ([(sampling, kit.Item(ip.Trial(text), {"turn": 0}))] for text in texts), then)


EXPERIMENT = kit.Experiment(kit.Settings, collect, lambda table: [])
