"""Every kind of adapter that peft has equals peft's own forward, from a folder and in memory, or is refused."""

import json
import shutil

import peft
import pytest
import tiny
import torch
from transformers import AutoModelForCausalLM

import introspection_probes as ip
from introspection_probes.engine import kernels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # peft's advice on how to train

TOKENS = torch.tensor([[3, 4, 9, 17]])
LINEAR = {"target_modules": ["q_proj", "o_proj", "down_proj"]}
PROMPTED = {"num_virtual_tokens": 3}
# What each kind needs beside LINEAR to fit a tiny model. A kind that peft gains is swept with its defaults.
SETTINGS = {
    "ADALORA": LINEAR | {"total_step": 1},
    "ADAMSS": LINEAR | {"r": 8, "num_subspaces": 2},
    "ADAPTION_PROMPT": {"adapter_len": 3, "adapter_layers": 2},
    "C3A": LINEAR | {"block_size": 8},
    "FOURIERFT": LINEAR | {"n_frequency": 50},
    "IA3": LINEAR | {"feedforward_modules": ["down_proj"]},
    "LN_TUNING": {},
    "MISS": LINEAR | {"r": 8},
    "OFT": LINEAR | {"oft_block_size": 8},
    "PSOFT": LINEAR | {"r": 4},
    "ROAD": LINEAR | {"group_size": 8},
    "SHIRA": LINEAR | {"r": 4},
    "TRAINABLE_TOKENS": {"token_indices": [4, 9]},
    "VBLORA": LINEAR | {"vector_length": 8, "num_vectors": 8},
    "WAVEFT": LINEAR | {"n_frequency": 50},
}
REFUSED = {
    "CARTRIDGE": PROMPTED,
    "CPT": {},
    "MULTITASK_PROMPT_TUNING": PROMPTED,
    "PREFIX_TUNING": PROMPTED,
    "PROMPT_TUNING": PROMPTED,
    "P_TUNING": PROMPTED | {"encoder_hidden_size": 8},
    "POLY": LINEAR,
    "SHADOW": {},
}
LORAS = {
    "dora": {"use_dora": True},
    "rslora": {"use_rslora": True, "rank_pattern": {"o_proj": 2}, "alpha_pattern": {"q_proj": 3}},
    "bias": {"lora_bias": True},
    "dropout": {"lora_dropout": 0.5},
    "pissa": {"init_lora_weights": "pissa"},
    "olora": {"init_lora_weights": "olora"},
    "embeddings": {"target_modules": ["embed_tokens", "lm_head", "v_proj"]},
    "saved modules": {"modules_to_save": ["embed_tokens", "lm_head", "norm"]},
    "tied saved modules": {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True},
    "trainable tokens": {"trainable_token_indices": [4, 9]},
    "parameters": {"target_modules": [], "target_parameters": ["q_proj.weight", "down_proj.weight"]},
    "replicated layers": {"layer_replication": [(0, 2), (1, 2)]},
}


@pytest.fixture(autouse=True)
def fast_kernels_on_small_layers(monkeypatch):
    monkeypatch.setattr(kernels, "_SMALLEST_WEIGHT", 0)


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    """By whether the embeddings are tied. Two blocks are enough."""
    return {
        tied: tiny.saved(tmp_path_factory.mktemp("base"), tiny.module(tie_word_embeddings=tied, num_hidden_layers=2))
        for tied in (False, True)
    }


@pytest.fixture(scope="module")
def adapter(bases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    trained(bases[False], lora()).save_pretrained(folder)
    return folder


def with_added_tokens():
    tokenizer = tiny.tokenizer()
    tokenizer.add_tokens(["<thought>", "<tool>"])
    return tokenizer


def trained(base, config, rows=None, **options):
    """The base with an adapter whose weights have all moved."""
    torch.manual_seed(0)
    module = AutoModelForCausalLM.from_pretrained(base, **options)
    module.resize_token_embeddings(rows)
    wrapper = peft.get_peft_model(module, config)
    for weight in wrapper.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    return wrapper.eval()


def lora(**settings):
    return peft.LoraConfig(task_type="CAUSAL_LM", **LINEAR | settings)


def assert_equals_peft(wrapper, base, folder, tokenizer=None):
    wrapper.save_pretrained(folder)
    if tokenizer:
        tokenizer.save_pretrained(folder)
    plain = AutoModelForCausalLM.from_pretrained(base)
    assert not torch.allclose(wrapper(TOKENS).logits[..., :99], plain(TOKENS).logits[..., :99], atol=0.01)
    assert tiny.agrees(ip.load(wrapper, tokenizer or tiny.tokenizer()), wrapper)
    assert tiny.agrees(ip.load(folder, device="cpu"), wrapper)


@pytest.mark.parametrize("kind", sorted({kind.value for kind in peft.PeftType} - {*REFUSED, "XLORA"}))
def test_each_kind(kind, bases, tmp_path):
    config = peft.PEFT_TYPE_TO_CONFIG_MAPPING[kind](task_type="CAUSAL_LM", **SETTINGS.get(kind, LINEAR))
    assert_equals_peft(trained(bases[True], config), bases[True], tmp_path)


@pytest.mark.parametrize("variant", LORAS)
def test_each_variant_of_lora(variant, bases, tmp_path):
    assert_equals_peft(trained(bases[True], lora(**LORAS[variant])), bases[True], tmp_path)


@pytest.mark.parametrize(
    ("variant", "rows", "tied"),
    [
        ("dora", 1002, False),
        ("embeddings", 1024, True),
        ("saved modules", 1024, False),
        ("trainable tokens", 1002, True),
    ],
)
def test_added_tokens(variant, rows, tied, bases, tmp_path):
    wrapper = trained(bases[tied], lora(**LORAS[variant]), rows)
    assert_equals_peft(wrapper, bases[tied], tmp_path, with_added_tokens())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda device")
@pytest.mark.parametrize("variant", ["dora", "saved modules", "trainable tokens", "parameters"])
def test_added_tokens_on_cuda(variant, bases, tmp_path):
    wrapper = trained(bases[True], lora(**LORAS[variant]), 1002)
    wrapper.save_pretrained(tmp_path)
    state = torch.cuda.get_rng_state()
    assert tiny.agrees(ip.load(tmp_path, device="cuda"), wrapper.cuda())
    assert torch.equal(state, torch.cuda.get_rng_state())


def test_added_tokens_without_saved_embeddings_load_alike_each_time(bases, tmp_path):
    wrapper = trained(bases[False], lora(trainable_token_indices=[1000, 1001]), 1002)
    wrapper.save_pretrained(tmp_path, save_embedding_layers=False)
    with_added_tokens().save_pretrained(tmp_path)
    state = torch.get_rng_state()
    first = ip.load(tmp_path, device="cpu")
    assert torch.equal(state, torch.get_rng_state())
    assert tiny.agrees(first, peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path))
    assert torch.equal(first.module.lm_head.weight, ip.load(tmp_path, device="cpu").module.lm_head.weight)


@pytest.mark.parametrize("kind", [*REFUSED, "aLoRA"])
def test_kinds_that_act_outside_the_layers_are_refused(kind, bases, tmp_path):
    if kind == "aLoRA":
        config = lora(alora_invocation_tokens=[9, 17])
    else:
        config = peft.PEFT_TYPE_TO_CONFIG_MAPPING[kind](task_type="CAUSAL_LM", **REFUSED[kind])
    wrapper = trained(bases[False], config)
    wrapper.save_pretrained(tmp_path)
    for source in (wrapper, tmp_path):
        with pytest.raises(ip.InputError, match=f"of the kind {kind} .* such as LoRA"):
            ip.load(source, tiny.tokenizer())


def test_a_mixture_of_adapters_is_refused(bases, adapter):
    config = peft.XLoraConfig(task_type="CAUSAL_LM", hidden_size=tiny.WIDTH, adapters={"0": str(adapter)})
    with pytest.raises(ip.InputError, match="XLORA runs the model twice"):
        ip.load(trained(bases[False], config, use_cache=False), tiny.tokenizer())


def test_an_activated_lora_that_is_added_after_loading_is_refused(model):
    model.module.add_adapter(lora(alora_invocation_tokens=[9]))
    with pytest.raises(ip.InputError, match="aLoRA"):
        ip.score(model, "the ocean")


def test_an_unknown_kind_that_acts_in_the_wrapper_is_refused(bases):
    wrapper = trained(bases[False], lora())
    usual = wrapper.forward
    wrapper.forward = lambda input_ids, **options: usual(input_ids + 1, **options)
    with pytest.raises(ip.InputError, match="acts outside the model's layers"):
        ip.load(wrapper, tiny.tokenizer())


def test_several_kinds_at_once_in_training_mode():
    mixed = peft.get_peft_model(tiny.module(), lora(init_lora_weights=False, lora_dropout=0.5), mixed=True)
    mixed.add_adapter("second", peft.LoHaConfig(init_weights=False, **LINEAR))
    mixed.set_adapter(["default", "second"])
    model = ip.load(mixed.train(), tiny.tokenizer())
    assert all(module.training for module in mixed.modules())
    assert tiny.agrees(model, mixed.eval())


def test_an_adapter_on_a_bfloat16_base_keeps_its_own_precision(bases, adapter):
    model = ip.load(adapter, dtype="bfloat16", device="cpu")
    theirs = peft.AutoPeftModelForCausalLM.from_pretrained(adapter, dtype=torch.bfloat16)
    assert model.dtype == "bfloat16"
    assert torch.equal(model.module(TOKENS).logits, theirs(TOKENS).logits)


def test_transformers_can_switch_a_folders_adapter_off(bases, adapter):
    model = ip.load(adapter, device="cpu")
    model.module.disable_adapters()
    assert tiny.agrees(model, AutoModelForCausalLM.from_pretrained(bases[False]))


def test_a_bridge_refuses_an_adapter_that_cannot_be_merged(bases):
    model = ip.load(trained(bases[False], peft.LilyConfig(**LINEAR)), tiny.tokenizer())
    with pytest.raises(ip.InputError, match=r"TransformerLens cannot take .*Lily"):
        assert model.bridge


def test_an_adapter_beside_its_base_is_applied_once(bases, tmp_path):
    wrapper = trained(bases[False], lora(use_dora=True))
    wrapper.peft_config["default"].base_model_name_or_path = str(tmp_path / "gone")
    wrapper.save_pretrained(shutil.copytree(bases[False], tmp_path / "both"), save_embedding_layers=False)
    assert tiny.agrees(ip.load(tmp_path / "both", device="cpu"), wrapper)


def test_an_adapter_on_an_offloaded_base(bases, adapter, tmp_path):
    before = (bases[False] / "model.safetensors").read_bytes()
    options = {"device_map": tiny.BLOCKS_ON_DISK, "offload_folder": tmp_path / "disk"}
    assert tiny.agrees(ip.load(adapter, **options), peft.AutoPeftModelForCausalLM.from_pretrained(adapter))
    assert (bases[False] / "model.safetensors").read_bytes() == before
    trained(bases[False], lora(use_dora=True)).save_pretrained(tmp_path / "dora")
    with pytest.raises(ip.InputError, match=r"is offloaded.*merge"):
        ip.load(tmp_path / "dora", **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"r": 3}, "does not fit .*size mismatch"),
        ({"target_modules": ["q_proj"]}, "has no place for .*down_proj"),
        ({"target_modules": [*LINEAR["target_modules"], "k_proj"]}, "it lacks .*k_proj"),
        ({"target_modules": ["c_attn"]}, "does not fit .*c_attn"),
        ({"modules_to_save": ["lm_head"]}, "does not fit .*lm_head"),
        ({"peft_type": "NEWER"}, "needs a later peft"),
        ({"base_model_name_or_path": None}, "Set base_model_name_or_path"),
        ({"base_model_name_or_path": "/no/such/folder"}, "Set base_model_name_or_path"),
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(change, message, adapter, tmp_path):
    file = shutil.copytree(adapter, tmp_path / "copy") / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(ip.InputError, match=message):
        ip.load(file.parent)


def test_a_pickled_adapter_is_opened_only_if_asked(bases, tmp_path):
    wrapper = trained(bases[False], lora())
    wrapper.save_pretrained(tmp_path, safe_serialization=False)
    with pytest.raises(ip.InputError, match="use_safetensors=False"):
        ip.load(tmp_path)
    assert tiny.agrees(ip.load(tmp_path, use_safetensors=False, device="cpu"), wrapper)
