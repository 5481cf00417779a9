"""Batch sizes that follow from a memory budget."""

from dataclasses import dataclass

import torch

GIB = 2**30
SMALLEST = 2**20  # bytes


@dataclass
class Budget:
    """How many bytes the engine may use beside the weights: three quarters for stored states, the rest for one pass."""

    total: int
    on_cpu: bool

    @classmethod
    def for_device(cls, device: torch.device, gigabytes: float | None) -> "Budget":
        if gigabytes is None:
            gigabytes = torch.cuda.mem_get_info(device)[0] / 2 / GIB if device.type == "cuda" else 1.0
        return cls(int(gigabytes * GIB), device.type == "cpu")

    @property
    def gigabytes(self) -> float:
        return self.total / GIB

    def nodes(self, bytes_each: int) -> int:
        return _clamp(self.total * 3 // 4 // bytes_each, 2**17)

    def tokens_per_pass(self, d_model: int) -> int:
        # A block's temporaries come to about 16 floats per unit of width. On a CPU, wider passes leave the cache.
        return _clamp(self.total // 4 // (64 * d_model), 1024 if self.on_cpu else 16384)

    def logit_rows(self, vocabulary: int) -> int:
        return _clamp(self.total // 4 // (16 * vocabulary), 128 if self.on_cpu else 4096)

    @property
    def attention_call_cost(self) -> int:
        """The overhead of one attention call, in query-key pairs."""
        return 4000 if self.on_cpu else 500_000


def _clamp(size: int, most: int) -> int:
    return max(1, min(size, most))
