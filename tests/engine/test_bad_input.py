"""Each mistake in a call to the engine names its cause before anything runs."""

import pytest
import tiny
import torch
from transformers import AutoConfig, AutoModel

import introspection_probes as ip

V = tiny.vector()
CHAT = [{"role": "user", "content": "the ocean and the bread"}]
MISTAKES = {
    "layers 0 to 3": lambda: ip.Trial("a b", ip.Inject(V, 4)),
    "Layer -1 is out of range": lambda: ip.Trial("a b", ip.Inject(V, -1)),
    "width 1, but .* has 32": lambda: ip.Trial("a b", ip.Inject(torch.ones(1), 0)),
    r"shape \(2, 32\)": lambda: ip.Trial("a b", ip.Inject(V.expand(2, -1), 0)),
    "32 NaN or infinite": lambda: ip.Trial("a b", ip.Replace(V * torch.nan, 0)),
    "no direction": lambda: ip.Trial("a b", ip.Inject(V * 0, 0, dose=1)),
    "zero": lambda: ip.Trial("a b", ip.ProjectOut(V * 0, 0)),
    "dose must be a finite": lambda: ip.Trial("a b", ip.AddNoise(float("inf"), 0)),
    "'whale' is not in the prompt": lambda: ip.Trial(CHAT, ip.Inject(V, 0, span="whale")),
    "more than once": lambda: ip.Trial(CHAT, ip.Inject(V, 0, span="the")),
    "has 1 messages": lambda: ip.Trial(CHAT, ip.Inject(V, 0, span=ip.Span(message=3))),
    "not a list of messages": lambda: ip.Trial("a b", ip.Inject(V, 0, span=ip.Span(message=0))),
    "With token ids": lambda: ip.Trial([3, 4], ip.Inject(V, 0, span="a")),
    "not both": lambda: ip.Trial("a b", ip.Inject(V, 0, start=1, span="a")),
    "covers no token of this prompt, which has 2": lambda: ip.Trial([3, 4], ip.Inject(V, 0, start=141)),
    "start=1, stop=1": lambda: ip.Trial([3, 4], ip.Inject(V, 0, 1, 1)),
    "Token id 5000": lambda: [3, 5000],
    "Token id -1": lambda: [-1],
    "prompt is empty": lambda: "",
    "A prompt is text": lambda: ip.Trial(["two", "texts"]),
    "'role' and a 'content'": lambda: [{"role": "user", "text": "a"}],
    "Expected an intervention": lambda: ip.Trial("a b", [V]),
    "has 600 tokens": lambda: [3] * 600,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_bad_trial_is_refused_before_any_other_runs(model, message):
    model.stack.run = lambda *args, **kwargs: pytest.fail("a block ran")
    with pytest.raises(ip.InputError, match=message):
        ip.logprobs(model, ["a good trial", MISTAKES[message]()], [[4]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: ip.logprobs(m, ["a"], []), "No answers"),
        (lambda m: ip.logprobs(m, ["a"], [""]), "at least one token"),
        (lambda m: ip.capture(m, ["a"], []), "No layers"),
        (lambda m: ip.capture(m, ["a"], at=3), "`at` is"),
        (lambda m: ip.generate(m, ["a"], 0), "max_new_tokens"),
        (lambda m: ip.generate(m, ["a"], temperature=-1), "temperature"),
        (lambda m: ip.capture(m, ip.Trial("a", ip.Apply(torch.sum, 0))), r"shape \(32,\), not \(\)"),
        (lambda m: ip.load(m.module), "needs its tokenizer"),
        (lambda m: ip.load(m.module, m.tokenizer, dtype="bfloat16"), "Convert it"),
        (lambda m: ip.load(m.module.model, m.tokenizer), "language-model head"),
        (lambda m: ip.load(tiny.module("roberta_decoder", is_decoder=False), m.tokenizer), "not a decoder"),
        (lambda m: ip.load("./no/such/folder"), "no such folder"),
        (lambda m: ip.load("any", dtype="bf16"), "Unknown dtype 'bf16'"),
        (lambda m: ip.load("any", device="cuda:99"), "device 'cuda:99' is not available"),
    ],
)
def test_bad_arguments(model, call, message):
    with pytest.raises(ip.InputError, match=message):
        call(model)


def test_a_checkpoint_without_its_head_is_not_filled_with_random_weights(tmp_path, model_folder):
    AutoModel.from_config(AutoConfig.from_pretrained(model_folder)).save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    with pytest.raises(ip.InputError, match=r"lacks weights.*lm_head"):
        ip.load(tmp_path)


def test_pickled_weights_are_not_opened(tmp_path):
    module = tiny.module()
    module.config.save_pretrained(tmp_path)
    torch.save(module.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ip.InputError, match="safetensors"):
        ip.load(tmp_path, tiny.tokenizer())
