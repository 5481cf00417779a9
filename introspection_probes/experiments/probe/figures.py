"""What the report shows of probe beside the finding."""

import pandas as pd

from introspection_probes import kit
from introspection_probes.kit import probing


def exhibits(table: pd.DataFrame) -> kit.Exhibits:
    return kit.Exhibits(probing.about_the_probe(table), probing.probe_sections(table, in_terminal=True), [])
