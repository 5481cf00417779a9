"""Stored trials and activations are used again only if all that decides them is the same, and they are intact."""

import copy
import functools
import hashlib
import json
import math
import random
import shutil
import threading
from pathlib import Path

import numpy as np
import oracle
import pandas as pd
import peft
import pytest
import tiny
import torch
from accelerate import dispatch_model
from torch.nn import functional
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS, eager_mask
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.llama import modeling_llama as llama

import introspection_probes as ip
from introspection_probes import kit
from introspection_probes.engine.contents import sums_hash, tensor_hash
from introspection_probes.engine.model import Model
from introspection_probes.engine.user_code import code_hash
from introspection_probes.runs.store.folder import RunFolder

TEXTS = ["The door was open.", "Bread and the ocean"]
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def computed(monkeypatch):
    """The trials that runs have computed, and not taken from their folders."""
    added, add_piece = [], RunFolder.add_piece
    monkeypatch.setattr(RunFolder, "add_piece", lambda self, new: (added.extend(new), add_piece(self, new)))
    return added


def run(collect, model, **options):
    experiment = kit.Experiment(kit.Settings, lambda lab, settings: collect(lab), lambda table: [])
    return ip.run(experiment, model, progress=False, **options)


def scoring(*changes):
    """Each text is scored with each of the changes, under equal labels."""
    items = [kit.Item(ip.Trial(text, change), {}) for text in TEXTS for change in changes or [[]]]
    return lambda lab: lab.take("Scoring", kit.SCORES, items)


def scores(finished):
    return sorted(finished.trials["logprob"])


def truth(model, *changes):
    trials = [ip.Trial(text, change) for text in TEXTS for change in changes or [[]]]
    return pytest.approx(sorted(ip.score(model, trials).tolist()), abs=1e-4)


def with_adapters():
    config = peft.LoraConfig(r=2, target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    wrapper = peft.get_peft_model(tiny.module(), config)
    wrapper.add_adapter("other", copy.deepcopy(config))
    return wrapper, ip.load(wrapper, tiny.tokenizer())


def negate_one_neuron(model):
    model.stack.blocks[1].mlp.up_proj.weight.data[7].neg_()


def swap_two_neurons(model):
    weight = model.stack.blocks[1].mlp.up_proj.weight.data
    weight[[3, 4]] = weight[[4, 3]]


def patch_a_forward(model):
    mlp = model.stack.blocks[1].mlp
    mlp.forward = functools.partial(lambda forward, hidden: 2 * forward(hidden), mlp.forward)


EDITS = {
    "one weight": ("weights", lambda model: model.stack.blocks[0].mlp.down_proj.weight.data[0, 1].add_(5)),
    "a neuron's sign": ("weights", negate_one_neuron),
    "two neurons swapped": ("weights", swap_two_neurons),
    "a norm's epsilon": ("config", lambda model: setattr(model.module.model.norm, "variance_epsilon", 3.0)),
    "rotary frequencies": ("config", lambda model: model.module.model.rotary_emb.inv_freq.data.mul_(0.5)),
    "rotary frequencies, a little": ("config", lambda model: model.module.model.rotary_emb.inv_freq.data.mul_(1.002)),
    "an activation": ("config", lambda model: setattr(model.stack.blocks[1].mlp, "act_fn", torch.nn.ReLU())),
    "a forward": ("code", patch_a_forward),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_model_never_gets_the_stored_results(model, edit):
    part, change = EDITS[edit]
    first = run(scoring(), model)
    ip.capture(model, TEXTS, out="states")
    with model.reuse():
        before = ip.score(model, TEXTS)
        change(model)
        within = ip.score(model, TEXTS)
    assert not torch.allclose(within, before) and torch.equal(within, ip.score(model, TEXTS))
    second = run(scoring(), model)
    assert second.folder != first.folder and scores(second) == truth(model)
    for again in (lambda: run(scoring(), model, out=first.folder), lambda: ip.capture(model, TEXTS, out="states")):
        with pytest.raises(ip.InputError, match=f"model's {part}"):
            again()


def doubling(function):
    return lambda *given, **options: 2 * function(*given, **options)


def far_sighted(module, query, key, value, attention_mask, **options):
    """Like the usual attention on a short text, so that no check on loading could tell them apart."""
    output, pattern = EAGER(module, query, key, value, attention_mask, **options)
    return output * (1 + (torch.arange(output.shape[1]) >= 9))[:, None, None], pattern


def select_own_attention(model, patch):
    patch.setitem(ALL_ATTENTION_FUNCTIONS._global_mapping, "own", far_sighted)
    patch.setitem(ALL_MASK_ATTENTION_FUNCTIONS._global_mapping, "own", eager_mask)
    model.module.set_attn_implementation("own")


EAGER = llama.eager_attention_forward
PATCHES = {
    "a helper": lambda model, patch: patch.setattr(llama, "rotate_half", doubling(llama.rotate_half)),
    "torch's own": lambda model, patch: patch.setattr(functional, "silu", doubling(functional.silu)),
    "eager attention": lambda model, patch: patch.setattr(llama, "eager_attention_forward", far_sighted),
    "registered attention": select_own_attention,
}


@pytest.mark.parametrize("change", PATCHES.values(), ids=PATCHES)
def test_code_that_is_patched_into_a_library_is_followed_and_makes_another_model(model, change, monkeypatch):
    tokens = list(range(3, 20))
    with model.reuse():
        before, identity = ip.logprobs(model, [tokens], [[5]]).item(), model.identity
        change(model, monkeypatch)
        after = ip.logprobs(model, [tokens], [[5]]).item()
    assert after == pytest.approx(oracle.logprob(model.module, tokens, [5]).item(), abs=1e-4)
    assert abs(after - before) > 0.01 and model.identity["code"] != identity["code"]
    monkeypatch.undo()
    model.module.set_attn_implementation("eager")
    assert model.identity == identity and model.packed


def test_a_hook_on_all_modules_is_refused(model):
    hook = torch.nn.modules.module.register_module_forward_hook(lambda *given: None)
    with hook, pytest.raises(ip.InputError, match="hook on all of torch's modules"):
        ip.score(model, TEXTS)


def test_rotary_frequencies_count_to_their_last_bits_but_not_beyond(model):
    frequencies, identity = model.module.model.rotary_emb.inv_freq, model.identity
    frequencies.copy_(frequencies.nextafter(2 * frequencies))
    assert model.identity == identity
    frequencies.copy_(frequencies.bfloat16())
    assert model.identity != identity


def test_a_vector_that_other_hardware_rounded_does_not_refuse_a_capture(model):
    def captured(vector):
        return ip.capture(model, [ip.Trial(text, ip.Inject(vector, 1)) for text in TEXTS], [2], out="states").layer(2)

    first = captured(tiny.vector())
    torch.testing.assert_close(captured(tiny.vector() * (1 + 1e-6)), first, atol=1e-3, rtol=1e-3)
    for other in (tiny.vector(1), -tiny.vector(), 1.2 * tiny.vector()):
        with pytest.raises(ip.InputError, match="the interventions"):
            captured(other)


def test_vectors_that_differ_only_in_a_late_coordinate_are_another_capture():
    model = ip.load(tiny.module(hidden_size=128), tiny.tokenizer())
    first, second = (ip.Trial(TEXTS[0], ip.Inject(neuron, 1)) for neuron in torch.eye(128)[-2:])
    ip.capture(model, first, [2], out="states")
    with pytest.raises(ip.InputError, match="the interventions"):
        ip.capture(model, second, [2], out="states")


def test_each_state_of_the_adapters_has_its_own_trials(computed):
    wrapper, model = with_adapters()
    found = []

    def check():
        finished = run(scoring(), model)
        assert scores(finished) == truth(ip.load(wrapper, model.tokenizer))
        assert sorted(ip.score(model, TEXTS).tolist()) == pytest.approx(scores(finished), abs=1e-4)
        found.append(finished.folder)

    with model.reuse():
        check()
        with wrapper.disable_adapter():
            check()
        wrapper.set_adapter("other")
        check()
        with peft.helpers.rescale_adapter_scale(wrapper, 0.5):
            check()
        wrapper.set_adapter("default")
        check()
    assert len(set(found)) == 4 and found[0] == found[-1] and len(computed) == 4 * len(TEXTS)


def test_an_experiment_that_changes_its_model_between_steps():
    wrapper, model = with_adapters()

    def collect(lab):
        scoring()(lab)
        with wrapper.disable_adapter():
            scoring()(lab)
        negate_one_neuron(model)
        scoring()(lab)
        negate_one_neuron(model)

    assert len(set(scores(run(collect, model)))) == 3 * len(TEXTS)


@pytest.mark.parametrize(
    ("file", "old", "new", "part"),
    [
        ("config.json", '"rope_theta": 10000.0', '"rope_theta": 100.0', "model's config"),
        ("generation_config.json", '"eos_token_id": 1', '"eos_token_id": 7', "model's config"),
        ("chat_template.jinja", "{{ m.content }}", "{{ m.content | trim }}", "model's tokenizer"),
        ("tokenizer.json", '"<unused3>"', '"<used3>"', "model's tokenizer"),
    ],
)
def test_a_models_file_that_is_edited_before_a_resume(model_folder, file, old, new, part):
    path = Path(shutil.copytree(model_folder, "model"), file)
    run(scoring(), "model", out="run")
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(ip.InputError, match=part):
        run(scoring(), "model", out="run")


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma3", "mixtral", "qwen3_5", "llama_dynamic", "phi3_longrope"])
def test_the_identity_does_not_depend_on_where_a_model_came_from_or_on_its_use(kind):
    model = tiny.model(kind)
    expected = model.identity
    model.module.save_pretrained("model")
    model.tokenizer.save_pretrained("model")
    assert ip.load("model", dtype="float32").identity == expected
    ip.generate(model, [list(range(3, 40))], 2)
    model.tokenizer(TEXTS, padding=True, truncation=True, max_length=3)
    model.module.train().requires_grad_(True)
    assert model.identity == expected


def test_offloaded_weights_count_as_any_others():
    places = {f"model.layers.{n}": ("cpu", "disk")[n % 2] for n in range(tiny.DEPTH)}
    places |= dict.fromkeys(["model.embed_tokens", "model.norm", "model.rotary_emb", "lm_head"], "cpu")
    edited = tiny.model()
    negate_one_neuron(edited)
    for number, model in enumerate([tiny.model(), edited]):
        spread = dispatch_model(copy.deepcopy(model.module).cpu(), places, offload_dir=f"offloaded-{number}")
        assert ip.load(spread, model.tokenizer).identity == model.identity


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_any_flipped_bit_changes_both_hashes_on_any_device(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no cuda device")
    rng = random.Random(0)
    for _ in range(100):
        dtype = rng.choice([torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.int8])
        on_host = (tiny.vector(rng.randrange(99), rng.randint(2, 3000)) * 20).to(dtype)
        tensor, start = on_host.to(device, copy=True), rng.randrange(2)
        before = tensor_hash(tensor[start:]), sums_hash([tensor[start:]])
        assert before[0] == tensor_hash(on_host[start:])
        raw = tensor[start:].view(torch.uint8)
        raw[rng.randrange(len(raw))] ^= 1 << rng.randrange(8)
        assert tensor_hash(tensor[start:]) != before[0] and sums_hash([tensor[start:]]) != before[1]


def test_rounding_on_other_hardware_does_not_refuse_a_resume(model, computed, monkeypatch):
    def collect(lab):
        vector = lab.vectors(["ocean"], [1], "word", ["bread"])["ocean", 1]
        scoring(ip.Inject(vector, 1, dose=0.5))(lab)

    run(collect, model, out="run")
    norm, frequencies = Model.residual_norm, model.module.model.rotary_emb.inv_freq
    monkeypatch.setattr(Model, "residual_norm", lambda self, layer: norm(self, layer) * (1 + 1e-6))
    frequencies.copy_(frequencies.nextafter(frequencies * 2))
    run(collect, model, out="run")
    assert len(computed) == len(TEXTS)


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, state):
        return state * self.factor


def with_global(factor):
    return eval("lambda state: helper(state)", {"helper": eval("lambda state: state * K", {"K": factor})})


def with_module(factor):
    helpers = type(math)("helpers")
    helpers.K = factor
    return lambda state: state * helpers.K


def with_settings(factor):
    class Own(kit.Settings):
        dose: float

    settings = Own(dose=factor)
    return lambda state: state * settings.dose


def with_layer(factor):
    layer = torch.nn.Linear(2, 2, bias=False)
    layer.weight.data.fill_(factor)
    return layer


def with_gradient(factor):
    vector = torch.zeros(3, requires_grad=True)
    vector.grad = torch.full((3,), factor)
    return lambda state: state + vector.grad


def with_attribute(factor):
    vector = torch.ones(3)
    vector.scale = factor
    return lambda state: state + vector * vector.scale


FUNCTIONS = {
    "a tensor's gradient": with_gradient,
    "a tensor's attribute": with_attribute,
    "a constant": lambda factor: eval(f"lambda state: state * {factor}"),
    "a closure": lambda factor: lambda state: state * factor,
    "a default": lambda factor: lambda state, times=factor: state * times,
    "a global of a helper": with_global,
    "a module's attribute": with_module,
    "a setting": with_settings,
    "a partial": lambda factor: functools.partial(torch.mul, other=factor),
    "a tensor's method": lambda factor: torch.full((3,), factor).mul,
    "an array in a dict": lambda factor: lambda state, by={"a": np.array([factor])}: state * by["a"][0],  # noqa: B008
    "an object": Scaler,
    "a method": lambda factor: Scaler(factor).__call__,
    "a layer": with_layer,
    "a decorated function": lambda factor: torch.no_grad()(lambda state: state * factor),
    "a cached function": lambda factor: functools.cache(lambda state: state * factor),
}


@pytest.mark.parametrize("make", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_functions_hash_follows_whatever_it_depends_on(make):
    assert code_hash(make(2.0)) == code_hash(make(2.0)) != code_hash(make(3.0))


@pytest.mark.parametrize(
    "function",
    [
        lambda state: state + torch.load("vector.pt"),
        lambda state: state * float(Path("factor").read_text()),
        lambda state: state + torch.randn_like(state),
        torch.randn_like,
        lambda state: functional.dropout(state, 0.5),
        torch.nn.Dropout(0.5),
        lambda state: torch.distributions.Normal(state, 1).sample(),
        lambda state, lock=threading.Lock(): state,  # noqa: B008
    ],
)
def test_a_function_that_cannot_be_followed_never_equals_itself(function):
    assert code_hash(function) != code_hash(function)


def test_a_changed_function_gets_new_trials_and_the_old_ones_are_kept(model, computed):
    def times(*factors):
        return [ip.Apply(FUNCTIONS["a closure"](factor), 1) for factor in factors]

    first = run(scoring(*times(2, 3, 4)), model, out="run")
    assert scores(first) == truth(model, *times(2, 3, 4))
    assert scores(run(scoring(*times(2, 3, 5)), model, out="run")) == truth(model, *times(2, 3, 5))
    assert len(computed) == 4 * len(TEXTS)
    pd.testing.assert_frame_equal(pd.read_parquet("run/replaced/1/trials.parquet"), first.trials)
    assert run(scoring(*times(2)), model).folder != run(scoring(*times(3)), model).folder


def test_a_variable_that_changes_between_calls_is_followed(model):
    scaler = Scaler(2)
    trial = ip.Trial([3, 4, 5], ip.Apply(scaler, 1))
    with model.reuse():
        for scaler.factor in (2, 3):
            expected = oracle.logprob(model.module, [3, 4, 5], [6], [(1, 0, None, scaler)])
            assert ip.logprobs(model, trial, [[6]]).item() == pytest.approx(expected.item(), abs=1e-4)


def test_a_capture_with_a_changed_function_whose_first_trial_is_a_sham(model):
    def trials(factor):
        return ["A sham", ip.Trial(TEXTS[0], ip.Apply(lambda state: state * factor, 1))]

    first = ip.capture(model, trials(2), [2], out="states")
    kept = first.layer(2)
    torch.testing.assert_close(
        ip.capture(model, trials(3), 2, out="states").layer(2), ip.capture(model, trials(3), 2)[:, 0]
    )
    assert torch.equal(ip.load_activations("states/replaced/1").layer(2), kept)
    with pytest.raises(ip.InputError, match="captured anew"):
        first.layer(2)


def test_each_request_for_vectors_gets_its_own(model):
    found = []
    run(lambda lab: (found.extend(lab.vectors([w], [1], "word", ["a"]).concepts for w in "xy"), scoring()(lab)), model)
    assert found[-2:] == [("x",), ("y",)]


def test_the_folder_holds_a_users_code_and_its_hash(model):
    code = (Path(__file__).parents[1] / "helpers" / "brief.py").read_bytes()
    Path("mine.py").write_bytes(code)
    finished = ip.run("mine.py", model, out="run", progress=False)
    assert Path("run/code/mine.py").read_bytes() == code
    assert finished.manifest["code"] == hashlib.sha256(code).hexdigest()
    assert "collect(lab)" in (run(scoring(), model).folder / "code/custom.py").read_text()


def flipped(content, rng):
    damaged = bytearray(content)
    damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
    return bytes(damaged)


def test_any_flipped_bit_in_a_table_is_noticed(model):
    folder, rng = RunFolder(run(scoring(), model).folder), random.Random(0)
    content = folder.trials_file.read_bytes()
    for _ in range(600):
        folder.trials_file.write_bytes(flipped(content, rng))
        assert folder.stored() == {}
    folder.trials_file.write_bytes(content.replace(b"parquet-cpp", b"parquet-cpq"))
    with pytest.raises(ip.InputError, match="checksum"):
        folder.trials()


def test_a_table_that_a_user_has_saved_anew_opens_and_is_kept(model):
    finished = run(scoring(), model, out="run")
    pd.read_parquet("run/trials.parquet").assign(note="mine").to_parquet("run/trials.parquet")
    assert set(RunFolder(finished.folder).trials()["note"]) == {"mine"}
    run(scoring(), model, out="run")
    assert "note" in pd.read_parquet("run/replaced/1/trials.parquet")


def test_shards_that_have_changed_places_are_made_again(model, monkeypatch):
    monkeypatch.setattr("introspection_probes.engine.capture._SHARD_TRIALS", 1)
    expected = ip.capture(model, TEXTS, out="states").layer(1)
    shutil.copyfile("states/shard-00000.safetensors", "states/shard-00001.safetensors")
    assert torch.equal(ip.capture(model, TEXTS, out="states").layer(1), expected)


def zeroed(content):
    middle = len(content) // 2
    return content[:middle] + bytes(64) + content[middle + 64 :]


def test_a_neighbours_damaged_shard_and_a_damaged_probe_are_made_again(model):
    def probed(out):
        return ip.run("probe", model, data=tiny.LABELLED, out=out, progress=False)

    first = probed("first")
    probe = ip.load_probe("first/probe.safetensors")
    for shard in first.folder.glob("activations/*/shard-*"):
        shard.write_bytes(zeroed(shard.read_bytes()))
    pd.testing.assert_frame_equal(probed("second").trials, first.trials, atol=1e-4)
    Path("first/probe.safetensors").write_bytes(Path("first/probe.safetensors").read_bytes()[:-20])
    probed("first")
    torch.testing.assert_close(ip.load_probe("first/probe.safetensors").weight, probe.weight)


@pytest.mark.parametrize("damage", [lambda content: content[:-20], lambda content: content[:-8] + bytes(8)])
def test_damaged_vector_files_are_made_again(model, damage):
    def collect(lab):
        scoring(ip.Inject(lab.vectors(["ocean"], [1], "word", ["bread"])["ocean", 1], 1))(lab)

    first = run(collect, model, out="run")
    for file in Path("run").glob("*.safetensors"):
        file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ip.InputError, match=r"vectors\.safetensors"):
        ip.load_vectors("run/vectors.safetensors")
    again = run(collect, model, out="run")
    assert again.trials.equals(first.trials)
    assert ip.score(model, again.trial(again.trials["id"][0])).isfinite().all()


def test_activations_that_the_first_release_stored_are_captured_anew_and_kept():
    shutil.copytree(STORED / "activations-1", "states")
    old, origin = ip.load_activations("states").layer(1), ip.load_activations("states").origin
    texts, model = ["The ocean was open.", "Bread was shut."], ip.load(STORED / "model")
    torch.testing.assert_close(ip.capture(model, texts, origin["layers"], origin["at"], out="states").layer(1), old)
    assert torch.equal(ip.load_activations("states/replaced/1").layer(1), old)
    assert "identity" in json.loads(Path("states/activations.json").read_text())


def test_every_file_of_a_run_that_names_no_identity_is_kept(model):
    def collect(lab):
        scoring(ip.Inject(lab.vectors(["ocean"], [1], "word", ["door", "bread"])["ocean", 1], 1))(lab)

    def contents(folder):
        return {file.name: file.read_bytes() for file in Path(folder).glob("[!.]*") if file.is_file()}

    manifest = run(collect, model, out="run").manifest
    Path("run/manifest.json").write_text(json.dumps({key: manifest[key] for key in manifest.keys() - {"identity"}}))
    before = contents("run")
    model.stack.blocks[0].mlp.down_proj.weight.data[0, 1].add_(5)  # which the fingerprint does not sample
    assert "identity" in run(collect, model, out="run").manifest
    assert contents("run/replaced/1") == before and not Path("run/replaced/2").exists()
    assert contents("run")["vectors.safetensors"] != before["vectors.safetensors"]


@pytest.mark.parametrize("key", ["settings", "experiment", "others", "identity", "versions"])
def test_a_manifest_with_a_null_is_refused(key):
    file = Path(shutil.copytree(STORED / "run-1", "run"), "manifest.json")
    file.write_text(json.dumps(json.loads(file.read_text("utf-8")) | {key: None}))
    with pytest.raises(ip.InputError, match=f"damaged: its '{key}' is 'null'"):
        ip.load_run("run")
