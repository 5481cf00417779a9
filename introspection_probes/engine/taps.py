"""Applies rows' edits to the states of one forward pass."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ..trials.sites import Site, Tap
from .rows import Edit

# A pass is made of segments, laid end to end: some consecutive positions of one row, and that row's edits.
Segment = tuple[range, Sequence[Edit]]


def taps(segments: Sequence[Segment], blocks: range) -> dict[Site, Tap]:
    """A tap for each site in these blocks that some edit acts on."""
    acting: dict[Site, list[tuple[int, Edit, range]]] = defaultdict(list)
    for number, (positions, edits) in enumerate(segments):
        for edit in edits:
            if covered := range(max(edit.start, positions.start), min(edit.stop, positions.stop)):
                for site in edit.sites:
                    if site.layer in blocks:
                        acting[site].append((number, edit, covered))
    return {site: partial(_apply, site, segments, here) for site, here in acting.items()}


def _apply(site: Site, segments: Sequence[Segment], acting: list[tuple[int, Edit, range]], states: Tensor) -> Tensor:
    # Split and joined, not assigned to in place: each assignment's gradient would copy the whole pass.
    pieces = list(states.split([len(positions) for positions, _ in segments]))
    changed = False
    for number, edit, covered in acting:
        positions = segments[number][0]
        piece = pieces[number]
        start = covered.start - positions.start
        stop = covered.stop - positions.start
        old = piece if covered == positions else piece[start:stop]
        new = edit.apply(site, old, covered)
        if new is not old:
            pieces[number] = new if old is piece else torch.cat([piece[:start], new, piece[stop:]])
            changed = True
    return torch.cat(pieces) if changed else states
