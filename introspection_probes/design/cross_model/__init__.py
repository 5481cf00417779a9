"""What the experiments on several models share: their settings, claims and figures."""

from .figures import verdicts_table
from .models import short_names
from .settings import MOST_MODELS, CrossModel
from .texts import written

__all__ = ["MOST_MODELS", "CrossModel", "short_names", "verdicts_table", "written"]
