"""Doses at which random directions disturb a model as much as a real one does.

At the same norm a random direction disturbs it less, and would be too weak a control.
"""

import numpy as np
import pandas as pd

RANDOM_SCALES = (0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6, 8.0)  # of the real direction's dose, to be tried


def equally_disturbing(tried: pd.DataFrame, by: str, wanted: pd.Series | float) -> pd.Series:
    """For each direction, which the column `by` names, the `dose` whose mean `kl` is nearest to the wanted one.

    >>> equally_disturbing(random_rows, "direction", own_rows["kl"].mean())

    `wanted` is one KL divergence for all, or one for each direction.
    """
    sizes = tried.groupby([by, "dose"], as_index=False)["kl"].mean()
    target = sizes[by].map(wanted) if isinstance(wanted, pd.Series) else wanted
    distance = np.abs(np.log(sizes["kl"].clip(lower=1e-12) / np.maximum(target, 1e-12)))
    return sizes.assign(distance=distance).sort_values(["distance", "dose"]).groupby(by)["dose"].first()
