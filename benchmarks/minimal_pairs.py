"""The two halves of `metalinguistic`, and sampling at many temperatures."""

from functools import partial
from typing import Any

import torch
from harness import at_best_size, contest, fresh_module
from minicons.scorer import IncrementalLMScorer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import LogitsProcessorList

import introspection_probes as ip
from introspection_probes.design.cross_model import grammar_pairs
from introspection_probes.design.questions import chat, filled
from introspection_probes.experiments.metalinguistic.settings import Metalinguistic
from introspection_probes.experiments.metalinguistic.trials import prompted_items
from introspection_probes.experiments.temperature.settings import Temperature

ANSWERS = [" 1", " 2"]
NEW_TOKENS = 20


def scoring(model: Any, rounds: int, texts: list[str]) -> None:
    scorer = IncrementalLMScorer(model.name, str(model.device), dtype=model.module.dtype)
    order = torch.tensor([len(tokens) for tokens in model.tokenizer(texts)["input_ids"]]).argsort()

    def minicons(size: int) -> Tensor:
        """Sorted by length, which spares it most padding."""
        scores = torch.empty(len(texts))
        for some in order.split(size):
            found = scorer.sequence_score([texts[n] for n in some], lambda each: each.sum().item(), bos_token=True)
            scores[some] = torch.tensor(found)
        return scores

    peers = {"minicons, sorted by length": at_best_size(minicons, (16, 32, 64, 128))}
    contest(f"{len(texts) // 2} minimal pairs, scored", len(texts) // 2, partial(ip.score, model, texts), peers, rounds)


def prompting(model: Any, module: Any, rounds: int) -> None:
    pairs = enumerate(grammar_pairs()[::32])
    trials = [item.trial for item in prompted_items("grammar", pairs, Metalinguistic().wordings)]
    answers = [model.tokenizer.encode(answer, add_special_tokens=False) for answer in ANSWERS]
    fed = answers[0][:-1]  # the two differ only in their last token
    lasts = [answer[-1] for answer in answers]
    rows = [torch.tensor([*trial.tokens(model)[0].tolist(), *fed]) for trial in trials]
    common = int((pad_sequence(rows, batch_first=True).diff(dim=0) != 0).any(dim=0).int().argmax())

    def batched(size: int, shared: int) -> Tensor:
        """It gets its prompts tokenised, and unembeds only the answers' positions."""
        result = torch.empty(len(rows), len(answers))
        for some in torch.tensor([len(row) for row in rows]).argsort().split(size):
            cache = None
            if shared:
                cache = module.model(rows[0][None, :shared].to(module.device), use_cache=True).past_key_values
                cache.batch_repeat_interleave(len(some))
            own = [rows[number][shared:] for number in some]
            tokens = pad_sequence(own, batch_first=True).to(module.device)
            hidden = module.model(tokens, past_key_values=cache, use_cache=bool(shared)).last_hidden_state
            ends = torch.stack(
                [states[len(row) - len(fed) - 1 : len(row)] for states, row in zip(hidden, own, strict=True)]
            )
            scores = module.lm_head(ends).float().log_softmax(-1).cpu()
            result[some] = scores[:, -1, lasts] + scores[:, range(len(fed)), fed].sum(dim=1, keepdim=True)
        return result

    peers = {
        "batched transformers": at_best_size(partial(batched, shared=0), (16, 64)),
        "the same, with the system prompt cached": at_best_size(partial(batched, shared=common), (32, 128)),
    }
    contest(
        f"{len(trials)} prompted judgements", len(trials), partial(ip.logprobs, model, trials, ANSWERS), peers, rounds
    )


def sampling(model: Any, module: Any, rounds: int) -> None:
    settings = Temperature()
    heats = [0.2 * step for step in range(1, 11)]
    requests = [
        filled(settings.wordings.request, {"style": "factual", "subject": each}) for each in settings.subjects[:8]
    ]
    trials = [ip.Trial(chat(request, settings.wordings.opening)) for request in requests]
    rows = [trial.tokens(model)[0] for trial in trials]
    options = {"do_sample": True, "top_k": 0, "top_p": 1.0, "max_new_tokens": NEW_TOKENS}

    def generate(some: list[float]) -> list[int]:
        padded = partial(pad_sequence, batch_first=True, padding_side="left")
        tokens = padded(rows * len(some))
        mask = padded([torch.ones_like(row) for row in rows] * len(some))
        each = torch.tensor(some, device=module.device).repeat_interleave(len(rows))[:, None]
        scaled = LogitsProcessorList([lambda _, scores: scores / each])
        new = module.generate(tokens, attention_mask=mask, logits_processor=scaled, temperature=1.0, **options)
        ended = (new[:, tokens.shape[1] :] == model.tokenizer.eos_token_id).cumsum(dim=1) > 0
        return ((~ended).sum(dim=1) + ended[:, -1]).tolist()

    def ours() -> list[int]:
        each = [heat for heat in heats for _ in trials]
        return [len(reply.tokens) for reply in ip.generate(model, trials * len(heats), NEW_TOKENS, temperature=each)]

    peers = {
        "`generate`, a call for each temperature": lambda: [length for heat in heats for length in generate([heat])],
        "`generate`, one batch with a logits processor": partial(generate, heats),
    }
    title = f"{len(trials) * len(heats)} replies of up to {NEW_TOKENS} tokens, at {len(heats)} temperatures"
    contest(title, len(trials) * len(heats), ours, peers, rounds, compare=lambda own, _: f"{sum(own):,} tokens")


def main(model: Any, rounds: int) -> None:
    scoring(model, rounds, [text for pair in grammar_pairs() for text in pair.options])
    module = fresh_module(model)
    prompting(model, module, rounds)
    sampling(model, module, rounds)
