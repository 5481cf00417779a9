"""The trials: capture each text and train the probes, then score a few texts token by token."""

from introspection_probes import kit
from introspection_probes.kit import probing

from .settings import ProbeSettings


def collect(lab: kit.Lab, settings: ProbeSettings) -> None:
    assert settings.layers
    job = probing.ProbeJob(
        settings.texts, settings.target, settings.at, settings.chat, lab.seed, settings.C, settings.transfer_texts
    )
    probe = lab.analyse("Capturing the texts", job.analysis(settings.layers))
    assert probe
    lab.take("Scoring tokens", kit.TokenScores(probe), job.token_items())
