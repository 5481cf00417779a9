"""The model as a graph. Sources, heads and MLPs write to the residual stream; attention, MLPs and the logits read it.

It holds only the blocks in which the two runs can differ. An edge joins each writer to each later reader.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...engine.binding import Bound
from ...engine.model import Model
from ...errors import InputError
from ...trials.interventions import AddNoise, Inject
from ...trials.sites import ATTENTION_IN, HEADS, INPUT, MLP_IN, MLP_OUT, Site
from .nodes import heads_of, name
from .pairs import Pair
from .runs import Activations, record

EMBEDDING = "embedding"
LOGITS = "logits"


class Graph:
    """`edges[writer, reader]` says which exist. `writes` gives each site's writers, and `reads` each site's reader."""

    def __init__(self, model: Model, pairs: Sequence[Pair]) -> None:
        for pair in pairs:
            for edit in (*pair.clean.edits, *pair.corrupted.edits):
                if not isinstance(edit.intervention, Inject | AddNoise):
                    raise InputError(
                        f"{edit.intervention!r} is no node of the graph: only Inject and AddNoise add a fixed vector "
                        "to the stream. `patch` and `ablate` take any intervention."
                    )
        self.model = model
        # A source enters at a block's input: the embedding at block 0, and an injection at the block after its layer.
        entries = {edit.layer + 1 for pair in pairs for edit in pair.changed_edits}
        entries |= {0} if any(pair.changed_tokens for pair in pairs) else set()
        self.sources = [Site(block, INPUT) for block in sorted(entries)]
        self.blocks = range(min(entries), model.n_layers)
        if not self.blocks:
            raise InputError(
                "The runs differ only after the last block, so no head or MLP lies between that and the logits."
            )
        self.writers: list[str] = []
        self.readers: list[str] = []
        self.writes: dict[Site, slice] = {}
        self.reads: dict[Site, int] = {}
        self.fed_by: list[int | None] = []  # for each writer, the reader that it computes from
        self.first_reader: dict[Site, int] = {}
        model.stack.require(Site(block, ATTENTION_IN) for block in self.blocks)
        for block in (*self.blocks, model.n_layers):
            if block in entries:
                self._add_writers(Site(block, INPUT), [f"injection {block - 1}" if block else EMBEDDING], None)
            if block in self.blocks:
                self._add_block(block)
        self.readers.append(LOGITS)
        self.edges = torch.zeros(len(self.writers), len(self.readers), dtype=torch.bool)
        for site, writers in self.writes.items():
            self.edges[writers, self.first_reader[site] :] = True
        self._head_writers = {block: model.stack.anatomy[block].head_writer() for block in self.blocks}

    def _add_block(self, block: int) -> None:
        attention = len(self.readers)
        mlp = len(self.readers) + 1
        self.reads |= {Site(block, ATTENTION_IN): attention, Site(block, MLP_IN): mlp}
        self.readers.append(f"attn {block}")
        self._add_writers(Site(block, HEADS), list(map(name, heads_of(self.model, block))), attention)
        self.first_reader[Site(block, HEADS)] += self.model.stack.anatomy[block].parallel
        self.readers.append(f"mlp {block}")
        self._add_writers(Site(block, MLP_OUT), [f"mlp {block}"], mlp)

    def _add_writers(self, site: Site, names: list[str], reader: int | None) -> None:
        self.writes[site] = slice(len(self.writers), len(self.writers) + len(names))
        self.first_reader[site] = len(self.readers)
        self.writers += names
        self.fed_by += [reader] * len(names)

    def outputs(self, runs: Sequence[Bound], starts: Sequence[int], only: Sequence[Site] = ()) -> list[Activations]:
        """The writers' activations in each run, from its start on."""
        seen = [site for site in only or self.writes if site not in self.sources or not site.layer]
        kept = record(self.model, runs, starts, seen) if seen else [{} for _ in runs]
        for run, start, outputs in zip(runs, starts, kept, strict=True):
            outputs |= {site: self._injected(run, site.layer - 1)[start:] for site in self.sources if site.layer}
        return kept

    def _injected(self, run: Bound, layer: int) -> Tensor:
        added = torch.zeros(len(run.tokens), self.model.d_model, device=self.model.device)
        for edit in run.edits:
            if edit.layer == layer:
                positions = range(len(added))[edit.start : edit.stop]
                added[positions] = edit.apply(edit.sites[0], added[positions], positions).detach()
        return added

    def change(self, site: Site, new: Tensor, old: Tensor) -> Tensor:
        """How much more each of a site's writers adds with `new` than with `old`: `[writer, position, d_model]`."""
        if site.kind == HEADS:
            return self._head_writers[site.layer](new, old).to(self.model.device)
        return (new.float() - old.to(new.device))[None].to(self.model.device)

    def held(self, pair: Pair) -> int:
        """About how many vectors a row holds, with one for each reader or site at each position that can differ."""
        return len(self.readers) * (len(pair) - pair.first_difference())
