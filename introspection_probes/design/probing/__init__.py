"""What the experiments with probes share: labelled texts, probes on them, and the figures of those probes."""

from ...evidence.visible import LOOKS
from ...instruments.probes.labels import Target
from ...instruments.probes.probe import Probe
from ...instruments.probes.splits import FEWEST_ROWS, check_size
from ...instruments.probes.training import check_options, train_probes
from .figures import about_the_probe, probe_sections
from .job import ProbeJob, Probing, text_tokens
from .labelled import LabelledTexts, Texts, stimuli
from .probed import DECODABLE, Probed, probe_reads, standardised
from .projections import projecting, projections, unit_steps
from .quality import Quality, quality_of
from .reports import REPORTS, Reports

__all__ = [
    "DECODABLE",
    "FEWEST_ROWS",
    "LOOKS",
    "REPORTS",
    "LabelledTexts",
    "Probe",
    "ProbeJob",
    "Probed",
    "Probing",
    "Quality",
    "Reports",
    "Target",
    "Texts",
    "about_the_probe",
    "check_options",
    "check_size",
    "probe_reads",
    "probe_sections",
    "projecting",
    "projections",
    "quality_of",
    "standardised",
    "stimuli",
    "text_tokens",
    "train_probes",
    "unit_steps",
]
