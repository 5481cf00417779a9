"""Where a run keeps the activations that it analyses."""

from collections.abc import Callable
from pathlib import Path

from ...engine.capture import Capture
from ...engine.model import Model
from ...engine.shards import Activations, ShardFolder
from ...errors import InputError
from ...files import digest
from ...trials.requests import Item


def stored_activations(
    run: Path, model: Model, items: list[Item], layers: list[int], advance: Callable[[int], None]
) -> Activations:
    """Captured into the run's folder, unless it or a run beside it already holds them."""
    capture = Capture(model, [item.trial for item in items], layers, [item.at for item in items])
    wanted = capture.description
    place = Path("activations") / digest(wanted["identity"], wanted["code"], wanted["content"])
    own = ShardFolder(run / place)
    if own.layers_held() is None:
        for path in sorted(run.resolve().parent.glob(f"*/{place.as_posix()}")):
            other = ShardFolder(path)
            try:
                if (
                    path.stat().st_uid == run.stat().st_uid
                    and other.is_current(wanted)
                    and not other.difference(wanted)
                ):
                    own.borrow(other)
                    break
            except InputError:  # not readable by this release
                continue
    return capture.store(own.path, advance)
