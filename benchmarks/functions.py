"""The public functions, on small and on tenfold inputs of prose that no default was tuned to."""

from collections.abc import Callable
from functools import partial
from pydoc_data.topics import topics
from typing import Any

from harness import clock

import introspection_probes as ip

# From Python's own documentation of its syntax.
WORDS = [word for word in " ".join(topics.values()).split() if word.isalpha() and word.isascii()]
LONG = 700  # words, which still fit gpt2's context


def texts(count: int, length: int = 12) -> list[str]:
    return [" ".join(WORDS[start * length :][:length]) for start in range(count)]


def concepts(count: int) -> list[str]:
    return list(dict.fromkeys(word.lower() for word in WORDS if len(word) > 5))[:count]


def functions(model: Any) -> dict[str, Callable[[int], Any]]:
    """Each takes how many times the small size to run."""
    layer, answers = model.n_layers // 2, (" the", " a")
    vector = ip.concept_vectors(model, "lantern", layer, baseline=concepts(4))["lantern", layer]

    def injected(text: str, dose: float = 0.5) -> Any:
        return ip.Trial(text, ip.Inject(vector, layer, start=-4, dose=dose))

    def pairs(function: Callable[..., Any], times: int, **options: Any) -> Any:
        (text,) = texts(1)
        clean = [injected(text, 1 + number / 20) for number in range(times)]
        return function(model, clean, text, (" light", " the"), **options)

    def probing(times: int) -> Any:
        listed = texts(40 * times, 4)
        return ip.train_probes(ip.capture(model, listed, [1, layer // 2]), [len(text) for text in listed])

    def one(times: int) -> Any:
        return injected(texts(1, 12 * times)[0])

    return {
        "`logprobs`: 8 injected prompts": lambda n: ip.logprobs(model, map(injected, texts(8 * n)), answers),
        f"`logprobs`: a prompt of {LONG // 10} words": lambda n: ip.logprobs(model, texts(1, LONG // 10 * n), answers),
        "`score`: 8 texts": lambda n: ip.score(model, texts(8 * n)),
        "`capture`: 8 texts": lambda n: ip.capture(model, texts(8 * n)),
        "`generate`: 2 replies of 8 tokens": lambda n: ip.generate(model, texts(2 * n), 8),
        "`concept_vectors`: 8 words": lambda n: ip.concept_vectors(model, concepts(8 * n), layer),
        "`capture`, `train_probes`: 40 texts": probing,
        "`patch`: a pair": partial(pairs, ip.patch),
        "`ablate`: a pair": partial(pairs, ip.ablate, nodes=f"attn {layer + 1}", randoms=2),
        "`attribute`: a pair": partial(pairs, ip.attribute),
        "`logit_attribution`: 8 prompts": lambda n: ip.logit_attribution(model, texts(8 * n), answers),
        "`logit_lens`: 12 words": lambda n: ip.logit_lens(model, one(n)),
        "`attention`: 12 words": lambda n: ip.attention(model, one(n)),
        "`trace`: 12 words": lambda n: ip.trace(model, one(n)),
    }


def table(model: Any, timed: dict[str, Callable[[int], Any]]) -> None:
    print(f"\n| {model.name} | seconds | ten times the size |\n|---|--:|--:|")
    for name, run in timed.items():
        small, large = (clock(partial(run, times))[0] for times in (1, 10))
        print(f"| {name} | {small:.2f} | {large:.2f} |", flush=True)


def main(model: Any, rounds: int) -> None:
    ip.capture(model, texts(1, LONG))  # to touch the engine's memory
    table(model, functions(model))
