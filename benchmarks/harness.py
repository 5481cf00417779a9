"""Times contenders side by side, and checks that they give the same numbers."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

import introspection_probes as ip
from introspection_probes.engine import kernels

OURS = "introspection-probes"
TIMED_ONCE = 60  # seconds; beside that, warming up counts for nothing
Contender = Callable[[], Any]


def machine() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    processor = names[0].split(": ")[1] if names else platform.processor()
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("torch", "transformers", "transformer-lens", "nnsight")
    )
    return f"{processor}, {torch.get_num_threads()} threads; {libraries}"


def fresh_module(model: Any) -> Any:
    """A separate copy for a peer, since some of them change the modules that they wrap."""
    return AutoModelForCausalLM.from_pretrained(model.name, dtype=model.module.dtype).to(model.device).eval()


def clock(contender: Contender) -> tuple[float, Any]:
    started = time.perf_counter()
    with torch.no_grad():
        result = contender()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def at_best_size(run: Callable[[int], Any], sizes: tuple[int, ...]) -> Contender:
    """The contender at whichever batch size is fastest here."""
    best = min(sizes, key=lambda size: clock(lambda: run(size))[0])
    return lambda: run(best)


def on_default_kernel(contender: Contender) -> Contender:
    """Ours with torch's default matrix product, to show how much of a ratio is the kernel and how much the plan."""

    def run() -> Any:
        usual, kernels.USE_ONEDNN = kernels.USE_ONEDNN, False
        try:
            return contender()
        finally:
            kernels.USE_ONEDNN = usual

    return run


def race(
    title: str,
    items: int,
    contenders: Mapping[str, Contender],
    rounds: int,
    compare: Callable[[Any, Any], str] | None = None,
) -> None:
    """One warm-up, then rounds in which each contender runs once. Prints medians as a Markdown table."""
    first = {name: clock(contender) for name, contender in contenders.items()}
    results = {name: result for name, (_, result) in first.items()}
    once = {name: seconds for name, (seconds, _) in first.items() if seconds > TIMED_ONCE}
    timings = [{name: once.get(name) or clock(each)[0] for name, each in contenders.items()} for _ in range(rounds)]
    seconds = {name: statistics.median(timing[name] for timing in timings) for name in contenders}
    print(f"\n{title}\n\n| contender | seconds | per second | ours is faster by | agreement |\n|---|--:|--:|--:|---|")
    for name, time_taken in seconds.items():
        ratio, agreement = time_taken / seconds[OURS], (compare or _agreement)(results[name], results[OURS])
        print(f"| {name} | {time_taken:.3g} | {items / time_taken:.1f} | {ratio:.1f}x | {agreement} |", flush=True)


def contest(
    title: str, items: int, ours: Contender, peers: Mapping[str, Contender], rounds: int, **options: Any
) -> None:
    """A race of ours, on both kernels, against the peers."""
    race(
        title,
        items,
        {OURS: ours, "ours, on torch's default kernel": on_default_kernel(ours), **peers},
        rounds,
        **options,
    )


def _agreement(theirs: Any, ours: Any) -> str:
    if isinstance(ours, list):
        return f"{sum(a == b for a, b in zip(theirs, ours, strict=True))} of {len(ours)} replies equal"
    gap = (theirs.float().cpu() - ours).abs().max().item()
    return f"within {gap:.0e}" if gap <= 1e-3 else f"DIFFERS by {gap:.1e}"


def sweep_inputs(model: Any, count: int, length: int = 163) -> tuple[list[int], list[int], torch.Tensor]:
    """A prompt, four layers spread over the middle of the model, and random vectors of a moderate dose."""
    generator = torch.Generator().manual_seed(0)
    prose = (Path(ip.__file__).parent / "design/injection/contexts.txt").read_text().replace("\n", " ")
    layers = [round(depth * model.n_layers) for depth in (0.33, 0.47, 0.6, 0.73)]
    vectors = torch.randn(count, model.d_model, generator=generator)
    vectors *= 0.3 * model.residual_norm(layers[1]) / vectors.norm(dim=-1, keepdim=True)
    return model.tokenizer.encode(prose * 4)[:length], layers, vectors.to(model.device, model.module.dtype)
