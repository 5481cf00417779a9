"""Tiny random models and a tokenizer for them, made on the spot."""

from functools import cache
from importlib.resources import files

import pandas as pd
import peft
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMultimodalLM, PreTrainedTokenizerFast

import introspection_probes as ip
from introspection_probes.design.splits import Split

VOCABULARY, WIDTH, DEPTH = 1000, 32, 4
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
_COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "num_hidden_layers": DEPTH,
    "num_attention_heads": 4,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
}
_MODERN = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 512}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
_SLIDING = {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"] * 2}
_LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 4,
    "long_factor": [3.0] * 4,
    "original_max_position_embeddings": 14,
}

# kind: (transformers' model type, settings, whether it must be packed)
MAIN_KINDS = {
    "gpt2": ("gpt2", {"n_positions": 512}, True),
    "llama": ("llama", _MODERN, True),
    "gpt_neox": ("gpt_neox", {"intermediate_size": 48}, True),
    "gemma3": ("gemma3_text", _MODERN | _SLIDING, True),
    "mixtral": ("mixtral", _MODERN | {"num_local_experts": 4}, True),
    "qwen3_5": (
        "qwen3_5_text",
        _MODERN
        | {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
        | {"layer_types": ["linear_attention", "full_attention"] * 2, "head_dim": 32},
        False,
    ),
}
OTHER_KINDS = {
    "gemma": ("gemma", _MODERN, True),
    "gemma2": ("gemma2", _MODERN | _SLIDING | {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 5.0}, True),
    "mistral": ("mistral", _MODERN | {"sliding_window": 5}, True),
    "qwen2": ("qwen2", _MODERN, True),
    "qwen3": ("qwen3", _MODERN, True),
    "qwen3_moe": ("qwen3_moe", _MODERN | _EXPERTS | {"num_experts": 4}, True),
    "phi": ("phi", {"intermediate_size": 48}, True),
    "phi3": ("phi3", _MODERN, True),
    "phimoe": ("phimoe", _MODERN | {"num_local_experts": 4, "sliding_window": 11}, True),
    "olmo2": ("olmo2", _MODERN, True),
    "granite": ("granite", _MODERN | {"logits_scaling": 3.0, "embedding_multiplier": 2.0}, True),
    "cohere": ("cohere", _MODERN | {"logit_scale": 0.5}, True),
    "smollm3": ("smollm3", _MODERN, True),
    "starcoder2": ("starcoder2", _MODERN, True),
    "opt": ("opt", {"ffn_dim": 48, "word_embed_proj_dim": 16}, True),
    "phi3_longrope": ("phi3", _MODERN | {"rope_parameters": _LONG_ROPE, "original_max_position_embeddings": 14}, False),
    "llama_dynamic": (
        "llama",
        _MODERN | {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}},
        False,
    ),
    "gpt_oss": ("gpt_oss", _MODERN | _SLIDING | {"num_local_experts": 4, "num_experts_per_tok": 2}, False),
    "bloom": ("bloom", {}, False),
    "falcon": ("falcon", {}, False),
    "gptj": ("gptj", {"rotary_dim": 4}, False),
    "gpt_neo": ("gpt_neo", {"attention_types": [[["global", "local"], 2]], "window_size": 5}, False),
    "mpt": ("mpt", {}, False),
    "mamba": ("mamba", {"state_size": 4}, False),
    "rwkv": ("rwkv", {"attention_hidden_size": WIDTH, "intermediate_size": 48}, False),
    "roberta_decoder": ("roberta", {"is_decoder": True, "intermediate_size": 48}, False),
    "gemma4": (
        "gemma4_text",
        _MODERN | _SLIDING | {"vocab_size_per_layer_input": VOCABULARY, "hidden_size_per_layer_input": 8},
        True,
    ),
    "lfm2": ("lfm2", _MODERN | {"layer_types": ["conv", "full_attention"] * 2}, False),
}
KINDS = MAIN_KINDS | OTHER_KINDS
# A device map for the Llama.
BLOCKS_ON_DISK = {"model.layers": "disk"} | dict.fromkeys(
    ["model.embed_tokens", "model.norm", "model.rotary_emb", "lm_head"], "cpu"
)


@cache
def _trained_tokenizer():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    text = files("introspection_probes.engine").joinpath("reference.txt").read_text("utf-8")
    extra = "Answer: Yes No yes no. Is the passage a thought? Which word was added to your mind? ocean bread"
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<s>", "</s>", "<|turn|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator([text, extra], trainer)
    core.add_tokens([f"<unused{number}>" for number in range(VOCABULARY - core.get_vocab_size())])
    return core.to_str()


def tokenizer(template=TEMPLATE, wraps=None):
    """`wraps` is what the tokenizer adds by itself, such as "<s> $A"."""
    core = Tokenizer.from_str(_trained_tokenizer())
    if wraps:
        core.post_processor = processors.TemplateProcessing(wraps, special_tokens=[("<s>", 0), ("</s>", 1)])
    return PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", pad_token="</s>", chat_template=template
    )


def module(kind="llama", seed=0, **overrides):
    model_type, settings, _ = KINDS[kind]
    config = AutoConfig.for_model(model_type, **(_COMMON | settings | overrides))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)  # some kinds draw a recurrent layer's decay from the global generator
        return randomised(AutoModelForCausalLM.from_config(config, attn_implementation="eager"), seed)


def multimodal(kind):
    """A text decoder with a vision tower beside it."""
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    image = {"image_size": 8, "patch_size": 4}
    qwen_tower = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": WIDTH}
    sections = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}}
    text, vision = {
        "llava": ({"model_type": "llama"}, tower | image | {"model_type": "clip_vision_model"}),
        "mistral3": ({"model_type": "mistral"}, tower | image | {"model_type": "pixtral"}),
        "gemma3": (_SLIDING, tower | image),
        "qwen2_5_vl": (sections, qwen_tower),
        "qwen3_vl": (sections, qwen_tower | {"deepstack_visual_indexes": [0], "num_position_embeddings": 4}),
        "qwen3_5": (KINDS["qwen3_5"][1], qwen_tower | {"num_position_embeddings": 4}),
    }[kind]
    config = AutoConfig.for_model(kind, text_config=_COMMON | _MODERN | text, vision_config=vision)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return randomised(AutoModelForMultimodalLM.from_config(config, attn_implementation="eager"))


def randomised(built, seed=0):
    """Weights large enough for a mistake to show."""
    generator = torch.Generator().manual_seed(seed)
    for weight in built.parameters():
        noise = torch.randn(weight.shape, generator=generator)
        weight.data = noise * 0.2 if weight.ndim > 1 else weight.data.round() + noise * 0.1
    return built.eval().requires_grad_(False)


def model(kind="llama", seed=0, **options):
    return ip.load(module(kind, seed), tokenizer(), **options)


def vector(seed=0, width=WIDTH):
    return torch.randn(width, generator=torch.Generator().manual_seed(seed))


# They hold markup, maths, template syntax, a formula and a control token.
CONCEPTS = [
    "ocean",
    "<img src=x onerror=alert(1)>",
    "</script><b>",
    "$\\frac{$",
    "{{ 7*7 }}",
    "=2+2",
    "</s>",
    "🌊[red]",
]


def _spares():
    """Words that a split with seed 0 never draws. They make the list long enough to need only two passages."""
    order = Split([*CONCEPTS, *(f"spare {number}" for number in range(200))], 0, "concepts").order
    places = sorted(map(order.index, CONCEPTS))
    return order[places[3] + 1 : places[4]][:12]


# Settings for a quick run.
FEW_CONCEPTS = {"concepts": CONCEPTS + _spares(), "test_concepts": 4}
SMALL = FEW_CONCEPTS | {
    "layers": [1],
    "doses": [0.5, 1.0],
    "max_new_tokens": 4,
}

_THINGS = [
    "Door",
    "Ocean",
    "=1+1",
    "<img src=x onerror=alert(1)>",
    "</script>",
    "{{ 7*7 }}",
    "🌊[red]",
    "$x$",
    "Bread",
    "Mind",
]
LABELLED = pd.DataFrame(
    {
        "text": f"{thing} {n} was {state}",
        "label": state,
        "thing": thing,
        "amount": n + 0.1 * len(thing),
        "colour": colour,
    }
    for thing in _THINGS
    for n, (state, colour) in enumerate(zip(["open", "shut"] * 2, ["<b>", "$\\frac{$", "_blue", "<b>"], strict=True))
)
SMALL_PANELS = {
    "metalinguistic": {"items": 8, "twins": 1},
    "temperature": {
        "subjects": _THINGS[:8],
        "styles": "$\\frac{$",
        "temperatures": [0, 1, 2],
        "max_new_tokens": 4,
        "twins": 0,
    },
    "process-report": FEW_CONCEPTS | {"layers": 1, "doses": 1.0, "max_new_tokens": 4},
    "self-prediction": {"items": 8, "twins": 0, "fine_tune": True, "steps": 4, "change_steps": 2},
    "introspect-bench": {"twins": 0, "deliberations": 1, "thinking_tokens": 4, "max_new_tokens": 8},
}
SMALL_PROBING = {"probe-report": {"causal_items": 8, "doses": [0.5]}, "neurofeedback": {"examples": 4, "queries": 8}}


def saved(folder, built, words=None):
    """A checkpoint with its tokenizer."""
    built.save_pretrained(folder)
    (words or tokenizer()).save_pretrained(folder)
    return folder


def agrees(loaded, reference, tolerance=1e-3):
    """Whether scores and a greedy reply are those of `reference`'s own forward, on rows that share their beginnings."""
    rows = [[3, 4, 9, 17, 250, 6], [3, 4, 9, 40], [700, 4]]
    answer = [9, 31]

    @torch.no_grad()
    def table(tokens):
        tokens = torch.tensor([tokens], device=loaded.device)
        return reference(input_ids=tokens, use_cache=False).logits[0].float().log_softmax(-1).cpu()

    expected = torch.stack([table([*row, answer[0]])[[-2, -1], answer].sum() for row in rows])
    if not torch.allclose(ip.logprobs(loaded, rows, [answer])[:, 0], expected, atol=tolerance, rtol=0):
        return False
    (reply,) = ip.generate(loaded, rows[:1], 3)
    steps = table([*rows[0], *reply.tokens])[len(rows[0]) - 1 : -1]
    return all(step[token] >= step.max() - tolerance for step, token in zip(steps, reply.tokens, strict=True))


def lora(module):
    torch.manual_seed(0)
    return peft.get_peft_model(module, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)).eval()


def attributes(module):
    return [dict(vars(each)) for each in module.modules()], dict(vars(module.config))
