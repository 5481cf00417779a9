"""What transformers loads, we load: it equals transformers' own forward, or is refused with the cause and the cure."""

import base64
import json
import os
import shutil
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from types import SimpleNamespace

import huggingface_hub
import peft
import psutil
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

import introspection_probes as ip
from introspection_probes.engine import placement
from introspection_probes.instruments.twins import perturb

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda device")),
]
CHAT = [{"role": "user", "content": "the ocean"}]
COMMIT, OLDER = "1" * 40, "2" * 40


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def with_lora(module):
    return peft.get_peft_model(module, peft.LoraConfig(target_modules=["o_proj"], init_lora_weights=False))


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    return tiny.saved(tmp_path_factory.mktemp("bfloat16"), tiny.module().bfloat16())


@pytest.mark.parametrize(("bytes_per_weight", "dtype"), [(7, "float32"), (5, "bfloat16")])
def test_a_cpu_takes_float32_if_its_total_memory_allows(bytes_per_weight, dtype, narrow, tmp_path, monkeypatch):
    total = bytes_per_weight * tiny.module().num_parameters()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=total, available=1))
    with_lora(AutoModelForCausalLM.from_pretrained(narrow)).save_pretrained(tmp_path)
    assert [ip.load(source, device="cpu").dtype for source in (narrow, tmp_path)] == [dtype, dtype]


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")],
)
def test_a_jobs_memory_limit_counts(line, file, tmp_path, monkeypatch):
    for name, text in {"own": f"5:cpu:/\n{line}", "memory.max": "max\n", file: "12345\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(placement, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(placement, "_CGROUPS", tmp_path)
    assert placement.total_memory() == 12345


@pytest.mark.parametrize("place", ["cuda", torch.device("cuda", 1), 0, {"a": "cpu", "b": 1}, {"": "cuda:0"}, "auto"])
def test_every_way_to_name_cuda_keeps_the_checkpoints_dtype(place, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    assert placement.default_dtype(place, lambda: 1) == "auto"
    assert placement.default_dtype({"a": "cpu", "b": "disk"}, lambda: 1) == torch.float32


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("stored", ["bfloat16", "float16", "float32"])
def test_dtypes(stored, device, tmp_path):
    module = tiny.module().to(getattr(torch, stored))
    tiny.saved(tmp_path, module)
    model = ip.load(tmp_path, device=device)
    assert (model.dtype, model.device.type) == (stored if device == "cuda" else "float32", device)
    assert tiny.agrees(model, model.module, 1e-3 if model.dtype == "float32" else 0.2)
    assert ip.load(tmp_path, dtype="auto", device=device).dtype == stored


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda device")
def test_cuda_is_the_default_for_models_maps_and_adapters(narrow, tmp_path):
    with_lora(AutoModelForCausalLM.from_pretrained(narrow)).save_pretrained(tmp_path)
    for model in (ip.load(narrow), ip.load(narrow, device_map="auto"), ip.load(tmp_path)):
        assert (model.dtype, model.device.type) == ("bfloat16", "cuda")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["llava", "mistral3", "gemma3", "qwen2_5_vl", "qwen3_vl", "qwen3_5"])
def test_a_multimodal_folder(kind, device, tmp_path):
    module = tiny.multimodal(kind).to(device)
    model = ip.load(tiny.saved(tmp_path, module), device=device)
    assert model.n_layers == tiny.DEPTH
    assert tiny.agrees(model, module)


@pytest.mark.parametrize("kind", ["llava", "qwen3_5"])
def test_an_adapter_of_a_multimodal_model(kind, tmp_path):
    base = tiny.saved(tmp_path / "base", tiny.multimodal(kind))
    wrapper = with_lora(transformers.AutoModelForMultimodalLM.from_pretrained(base))
    wrapper.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    assert tiny.agrees(ip.load(tmp_path / "adapter", device="cpu"), wrapper)


@pytest.mark.parametrize("file", ["chat_template.json", "processor_config.json"])
def test_a_template_in_the_processors_files(file, model, tmp_path):
    tiny.saved(tmp_path, model.module, tiny.tokenizer(None))
    (tmp_path / file).write_text(json.dumps({"chat_template": tiny.TEMPLATE}))
    torch.testing.assert_close(*(ip.logprobs(each, [CHAT], [[9]]) for each in (ip.load(tmp_path, device="cpu"), model)))
    tiny.tokenizer("its own").save_pretrained(tmp_path)
    assert ip.load(tmp_path).tokenizer.chat_template == "its own"


def test_a_processor_stands_for_its_tokenizer(model):
    processor = transformers.ProcessorMixin.__new__(transformers.ProcessorMixin)
    vars(processor).update(tokenizer=tiny.tokenizer(None), chat_template=tiny.TEMPLATE)
    assert ip.load(model.module, processor).tokenizer.chat_template == tiny.TEMPLATE
    assert processor.tokenizer.chat_template is None


@pytest.mark.parametrize("kind", ["gpt2", "qwen2", "gemma", "llama"])
def test_a_folder_without_a_tokenizer_is_refused(kind, tmp_path):
    tiny.module(kind).save_pretrained(tmp_path)
    with pytest.raises(ip.InputError, match=r"no tokenizer.*save_pretrained"):
        ip.load(tmp_path)


@pytest.fixture
def tekken(tmp_path):
    """A Mistral whose only tokenizer is in Mistral's own format. After 100 special tokens come the bytes."""
    tiny.module("mistral").save_pretrained(tmp_path)
    pieces = [bytes([byte]) for byte in range(256)] + [b"th", b"the"]
    vocabulary = [
        {"rank": rank, "token_bytes": base64.b64encode(piece).decode(), "token_str": None}
        for rank, piece in enumerate(pieces)
    ]
    sizes = {"num_vocab_tokens": 258, "default_vocab_size": 358, "default_num_special_tokens": 100}
    content = {"config": {"pattern": r" ?\S+|\s+", "version": "v3", **sizes}, "vocab": vocabulary}
    (tmp_path / "tekken.json").write_text(json.dumps(content))
    return tmp_path


@pytest.mark.skipif(bool(find_spec("mistral_common")), reason="mistral-common is installed")
def test_tekken_alone_needs_mistrals_library(tekken):
    with pytest.raises(ip.InputError, match="pip install mistral-common"):
        ip.load(tekken)
    tiny.tokenizer().save_pretrained(tekken)
    assert len(ip.load(tekken).tokenizer) == tiny.VOCABULARY


def test_tekken_alone_keeps_its_special_tokens(tekken):
    pytest.importorskip("mistral_common")
    (tekken / "chat_template.jinja").write_text(tiny.TEMPLATE)
    model = ip.load(tekken)
    torch.testing.assert_close(*ip.logprobs(model, ["the o", [1, 357, 100 + ord(" "), 100 + ord("o")]], [[9]]))
    assert (model.tokenizer.eos_token_id, model.tokenizer.chat_template) == (2, tiny.TEMPLATE)


def test_tekken_equals_mistrals_own_library(tekken):
    pytest.importorskip("mistral_common")
    theirs = transformers.AutoTokenizer.from_pretrained(tekken)
    chat_tokens = theirs.apply_chat_template(CHAT)["input_ids"]
    for _ in ("alone", "beside tokenizer.json"):
        model = ip.load(tekken)
        ours = ip.logprobs(model, ["the ocean", CHAT], [[9]])
        torch.testing.assert_close(ours, ip.logprobs(model, [theirs.encode("the ocean"), chat_tokens], [[9]]))
        model.tokenizer.save_pretrained(tekken)
    with pytest.raises(ip.InputError, match="mistral_format=False"):
        ip.load(model.module, theirs)


def in_fp8(folder, scale_name, scale_shape, quantization_config):
    """Stores a bfloat16 model's matrices in FP8, and gives the model that they then stand for."""
    module = tiny.module().bfloat16()
    tiny.saved(folder, module)
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith("proj.weight")]:
        weights[name] = (weights[name] * 64).to(torch.float8_e4m3fn)
        weights[name + scale_name] = torch.full(scale_shape(*weights[name].shape), 1 / 64)
        module.get_parameter(name).data = weights[name].bfloat16() / 64
    save_file(weights, folder / "model.safetensors")
    edit_json(folder / "config.json", quantization_config=quantization_config)
    return module.float()


def compressed(activations):
    weights = {"num_bits": 8, "type": "float", "strategy": "channel"}
    inputs = weights | {"strategy": activations, "dynamic": True} if activations else None
    return {
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "quantization_status": "compressed",
        "ignore": ["lm_head"],
        "config_groups": {"all": {"targets": ["Linear"], "weights": weights, "input_activations": inputs}},
    }


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [None, "float32", "float16"])
def test_fine_grained_fp8(dtype, device, tmp_path):
    stated = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [16, 16]}
    meant = in_fp8(tmp_path, "_scale_inv", lambda rows, columns: (rows // 16, columns // 16), stated)
    model = ip.load(tmp_path, dtype=dtype, device=device)
    assert {weight.dtype for weight in model.module.parameters()} == {getattr(torch, dtype or model.dtype)}
    assert tiny.agrees(model, meant.to(device), 0.02 if model.dtype == "float32" else 0.2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("activations", [None, "token"])
def test_compressed_tensors(activations, device, tmp_path):
    pytest.importorskip("compressed_tensors")
    meant = in_fp8(tmp_path, "_scale", lambda rows, columns: (rows, 1), compressed(activations))
    model = ip.load(tmp_path, dtype="float32", device=device)
    theirs = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32, device_map=device)
    in_memory = ip.load(theirs, tiny.tokenizer())
    assert tiny.agrees(model, theirs) and tiny.agrees(in_memory, theirs)
    assert tiny.agrees(model, meant.to(device), 0.02) != bool(activations)
    with pytest.raises(ip.InputError, match="twins=0"):
        perturb(model, 0.1, seed=0)


@pytest.mark.parametrize("library", ["compressed_tensors", "bitsandbytes"])
def test_rounding_that_depends_on_the_batch_does_not_join_rows(library, tmp_path):
    pytest.importorskip(library)
    if library == "bitsandbytes":
        tiny.saved(tmp_path, tiny.module())
        options = {"quantization_config": transformers.BitsAndBytesConfig(load_in_8bit=True, llm_int8_threshold=2.0)}
    else:
        in_fp8(tmp_path, "_scale", lambda rows, columns: (rows, 1), compressed("tensor"))
        options = {}
    model = ip.load(tmp_path, dtype="float32", device="cpu", **options)
    rows = torch.randint(tiny.VOCABULARY, (6, 5), generator=torch.Generator().manual_seed(0))
    alone = torch.stack([model.module(row[None]).logits[0, -1].log_softmax(0)[9] for row in rows])
    torch.testing.assert_close(ip.logprobs(model, rows.tolist(), [[9]])[:, 0], alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
def test_mxfp4(device, tmp_path):
    meant = tiny.module("gpt_oss", intermediate_size=32).bfloat16()
    weights = load_file(tiny.saved(tmp_path, meant) / "model.safetensors")
    generator = torch.Generator().manual_seed(0)
    for name in [name for name in weights if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        codes = torch.randint(5, weights.pop(name).mT.shape, generator=generator, dtype=torch.uint8)
        weights[f"{name}_blocks"] = (codes[..., ::2] | codes[..., 1::2] << 4)[:, :, None]
        weights[f"{name}_scales"] = torch.full((*codes.shape[:2], 1), 127 - 4, dtype=torch.uint8)
        meant.get_parameter(name).data = codes.mT.bfloat16() / 2 / 16  # the codes up to 4 count halves
    save_file(weights, tmp_path / "model.safetensors")
    edit_json(tmp_path / "config.json", quantization_config={"quant_method": "mxfp4"})
    assert tiny.agrees(ip.load(tmp_path, dtype="float32", device=device), meant.float().to(device), 0.02)


def test_scales_that_the_config_does_not_announce_are_not_dropped(tmp_path):
    in_fp8(tmp_path, "_scale", lambda rows, columns: (), None)
    with pytest.raises(ip.InputError, match=r"weight_scale, but its config\.json has no quantization_config"):
        ip.load(tmp_path)


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ({"intermediate_size": 40}, {}, r"down_proj.weight in the shape \(32, 48\).* needs \(32, 40\)"),
        ({"hidden_size": "wide"}, {}, "field 'hidden_size'"),
        ({}, {"revison": "main"}, "'revison'. Check the options"),
        ({}, {"device_map": "cuda:99"}, "not available"),
        ({}, {"torch_dtype": torch.bfloat16}, "as dtype="),
        ({}, {"tokenizer": "gpt2"}, "Expected a transformers tokenizer, not str"),
    ],
)
def test_a_wrong_config_or_option_is_named(config, options, message, model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "copy")
    edit_json(folder / "config.json", **config)
    with pytest.raises(ip.InputError, match=message):
        ip.load(folder, **options)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"quant_method": "exl2"}, r"does not know \(exl2\)"),
        ({"bits": 4}, "it is not named"),
        ({"quant_method": "gptq", "bits": 4}, "not installed.*optimum"),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, "not installed.*pip install.*bitsandbytes"),
    ],
)
def test_a_quantisation_that_cannot_be_read_is_refused(stated, message, model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.quantizers.quantizer_bnb_4bit.is_bitsandbytes_available", lambda *_: False)
    monkeypatch.setattr("transformers.quantizers.quantizer_gptq.is_optimum_available", lambda: False)
    folder = shutil.copytree(model_folder, tmp_path / "copy")
    edit_json(folder / "config.json", quantization_config=stated)
    with pytest.raises(ip.InputError, match=message):
        ip.load(folder)


def test_a_models_own_code_runs_only_if_asked(model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder = shutil.copytree(model_folder, tmp_path / "copy")
    (folder / "own.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        "class Config(LlamaConfig): model_type = 'own'\n"
        "class Own(LlamaForCausalLM): config_class = Config\n"
    )
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Own"}
    edit_json(folder / "config.json", model_type="own", auto_map=classes)
    with pytest.raises(ip.InputError, match="trust_remote_code=True"):
        ip.load(folder)
    assert type(ip.load(folder, trust_remote_code=True).module).__name__ == "Own"


class Hub(BaseHTTPRequestHandler):
    """Serves `server.folders`, by name and commit. A name with "gated" in it is refused, as the hub does it."""

    def do_GET(self):
        self.server.requests.append(self.path)
        path = self.path.split("?")[0].removeprefix("/api/models")
        _, owner, model, action, revision, file = [*path.split("/", 5), "", "", ""][:6]
        commit = COMMIT if revision in ("", "main") else revision
        folder = self.server.folders.get((f"{owner}/{model}", commit))
        if folder is None:
            return self.send(403, commit, "GatedRepo") if "gated" in model else self.send(404, commit, "RepoNotFound")
        if action != "resolve":
            about = [] if action == "tree" else {"id": f"{owner}/{model}", "sha": commit}
            return self.send(200, commit, body=json.dumps(about).encode())
        if not (folder / file).is_file():
            return self.send(404, commit, "EntryNotFound")
        return self.send(200, commit, body=(folder / file).read_bytes())

    do_HEAD = do_GET

    def send(self, status, commit, error="", body=b""):
        self.send_response(status)
        headers = {"X-Repo-Commit": commit, "X-Error-Code": error, "ETag": sha1(body).hexdigest()}
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.url, server.folders, server.requests = f"http://127.0.0.1:{server.server_port}", {}, []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    constants = huggingface_hub.constants
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    for client in (huggingface_hub.hf_api.api, transformers.utils.hub.hf_api()):
        monkeypatch.setattr(client, "endpoint", server.url)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield server
    server.shutdown()
    server.server_close()


def test_a_multimodal_model_by_name(hub, tmp_path):
    module = tiny.multimodal("mistral3")
    hub.folders["some/model", COMMIT] = tiny.saved(tmp_path / "files", module, tiny.tokenizer(None))
    (tmp_path / "files" / "chat_template.json").write_text(json.dumps({"chat_template": tiny.TEMPLATE}))
    model = ip.load("some/model", device="cpu")
    assert (model.revision, model.tokenizer.chat_template) == (COMMIT, tiny.TEMPLATE)
    assert tiny.agrees(model, module)
    hub.requests.clear()
    assert ip.load("some/model", local_files_only=True).tokenizer.chat_template == tiny.TEMPLATE
    assert hub.requests == []


def test_an_adapter_by_name_gets_the_revision_of_its_base_that_it_names(hub, model_folder, tmp_path):
    wrapper = with_lora(AutoModelForCausalLM.from_pretrained(model_folder))
    wrapper.save_pretrained(tmp_path / "adapter")
    edit_json(tmp_path / "adapter" / "adapter_config.json", base_model_name_or_path="some/base", revision=OLDER)
    hub.folders["some/adapter", COMMIT] = tmp_path / "adapter"
    hub.folders["some/base", OLDER] = model_folder
    hub.folders["some/base", COMMIT] = tiny.saved(tmp_path / "later", tiny.module(seed=1))
    model = ip.load("some/adapter", revision="main", device="cpu")
    assert model.revision == COMMIT
    assert tiny.agrees(model, wrapper)


def test_a_gated_or_private_model_says_how_to_get_in(hub, model_folder, tmp_path):
    with_lora(AutoModelForCausalLM.from_pretrained(model_folder)).save_pretrained(tmp_path)
    edit_json(tmp_path / "adapter_config.json", base_model_name_or_path="some/gated")
    for source in ("some/gated", tmp_path):
        with pytest.raises(ip.InputError, match=f"is gated.* {hub.url}/some/gated.*hf auth login"):
            ip.load(source)
    with pytest.raises(ip.InputError, match=r"private.*hf auth login"):
        ip.load("some/private")


def test_nobody_is_asked_to_convert_pickled_weights(hub, model, tmp_path, monkeypatch):
    asked = []
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda name, **_: asked.append(name))
    folder = hub.folders["some/old", COMMIT] = tiny.saved(tmp_path / "files", model.module)
    (folder / "model.safetensors").unlink()
    torch.save(model.module.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(ip.InputError, match="use_safetensors=False"):
        ip.load("some/old")
    assert not any(path.endswith(".bin") for path in hub.requests)
    assert tiny.agrees(ip.load("some/old", use_safetensors=False, device="cpu"), model.module)
    assert asked == []
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ


@pytest.mark.parametrize("setting", [{"output_router_logits": True}, {"return_dict": False}])
def test_a_config_that_asks_for_other_outputs(setting, tmp_path):
    tiny.saved(tmp_path, tiny.module("mixtral"))
    edit_json(tmp_path / "config.json", **setting)
    assert tiny.agrees(ip.load(tmp_path, device="cpu"), tiny.module("mixtral"))


def test_a_reward_model_with_tied_embeddings_is_no_language_model(tmp_path):
    config = tiny.module(tie_word_embeddings=True).config
    tiny.saved(tmp_path, transformers.LlamaForSequenceClassification(config))
    with pytest.raises(ip.InputError, match="a classifier or a reward model"):
        ip.load(tmp_path)


def test_a_folder_of_named_adapters_names_one(narrow, tmp_path):
    with_lora(AutoModelForCausalLM.from_pretrained(narrow)).save_pretrained(tmp_path / "first")
    with pytest.raises(ip.InputError, match=r"Give one, such as .*first"):
        ip.load(tmp_path)
