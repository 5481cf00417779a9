"""Running our models in llama.cpp."""

import json
import os
import shutil

import gguf
import pytest
from einops import rearrange


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"llama.cpp's {name} is not on PATH")
    return path


def write_llama(model, path, splitter):
    """A Llama with a byte-level tokenizer, as llama.cpp stores one."""
    config, writer = model.module.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(model.n_layers)
    writer.add_context_length(2048)
    writer.add_embedding_length(model.d_model)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(model.tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    writer.add_token_merges(
        [" ".join(pair) for pair in json.loads(model.tokenizer.backend_tokenizer.to_str())["model"]["merges"]]
    )
    kinds = gguf.TokenType
    writer.add_token_types(
        [kinds.CONTROL if n in model.prompter.control_tokens else kinds.NORMAL for n in range(config.vocab_size)]
    )
    writer.add_chat_template(model.tokenizer.chat_template)
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.n_layers)
    for name, weight in model.module.state_dict().items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, and transformers halves
            weight = rearrange(weight, "(head half n) d -> (head n half) d", half=2, n=config.head_dim // 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
