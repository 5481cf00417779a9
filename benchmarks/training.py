"""A training step, beside a plain peft loop with a forward hook. All start from one adapter, on the same examples."""

import copy

import torch
from harness import OURS, on_default_kernel, race

from introspection_probes.engine.readouts import answer_rows
from introspection_probes.instruments.fine_tuning.trainer import BETAS, Trainer, loss
from introspection_probes.known_answers.curriculum import Curriculum
from introspection_probes.known_answers.kinds import KINDS
from introspection_probes.known_answers.settings import Training

STEPS, RATE = 2, 1e-4


def as_batch(model, examples):
    """Padded rows, with what to add to each and what to read from it. Answers that begin alike share a row."""
    rows, picks = answer_rows(model, [each.trial for each in examples], [list(each.targets) for each in examples])
    tokens = torch.nn.utils.rnn.pad_sequence([torch.tensor(row.tokens) for row in rows], batch_first=True)
    added = torch.zeros(*tokens.shape, model.d_model)
    for number, row in enumerate(rows):
        for edit in row.edits:
            added[number, edit.start : edit.stop] = edit.intervention.vector
    read = [(n, rows[n].read[place], token, answer) for n, own in enumerate(picks) for place, token, answer in own]
    return tokens.to(model.device), added.to(model.device, model.module.dtype), *torch.tensor(read).T.to(model.device)


def peft_loop(model, trainer, steps, layer):
    """At its best: tokenised beforehand, no attention mask, no graph below the adapter, logits only where read."""
    peft, batches = copy.deepcopy(trainer.peft), [as_batch(model, examples) for examples in steps]
    module, weights = peft.get_base_model(), [weight for weight in peft.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, RATE, betas=BETAS, fused=True)

    @torch.enable_grad()
    def run():
        seen = []
        for examples, (tokens, added, row, position, token, answer) in zip(steps, batches, strict=True):
            with module.model.layers[layer].register_forward_hook(lambda _, __, output, added=added: output + added):
                hidden = module.model(tokens, use_cache=False).last_hidden_state
            read, place = torch.stack([row, position]).unique(dim=1, return_inverse=True)
            picked = module.lm_head(hidden[read[0], read[1]]).float().log_softmax(-1)[place, token].cpu()
            sizes = [len(example.targets) for example in examples]
            whole, _ = loss(examples, torch.zeros(sum(sizes)).index_add(0, answer.cpu(), picked).split(sizes))
            whole = whole / sum(example.weight for example in examples)
            whole.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            seen.append(whole.item())
        return torch.tensor(seen)

    return run


def ours(trainer, steps):
    return lambda: torch.tensor([trainer.step(examples, RATE)[0] for examples in steps])


def main(model, rounds):
    default = Training(steps=KINDS["introspector"].steps).for_model(model)
    for passages in (1, default.passages):
        settings = default.model_copy(update={"passages": passages})
        curriculum, layer = Curriculum(model, KINDS["introspector"], settings, seed=0), settings.layers[0]
        steps = [curriculum.examples(step) for step in range(settings.steps - STEPS, settings.steps)]
        first, second = (Trainer(model, layer, settings.rank, seed=0) for _ in range(2))
        contenders = {
            OURS: ours(first, steps),
            "ours, on torch's default kernel": on_default_kernel(ours(second, steps)),
            "peft with a forward hook": peft_loop(model, first, steps, layer),
        }
        title = f"Training: {STEPS} steps of {passages} passages, {sum(map(len, steps))} trials in all"
        race(title, STEPS, contenders, rounds)
