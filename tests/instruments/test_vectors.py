import oracle
import pytest
import tiny
import torch
from safetensors.torch import save_file

import introspection_probes as ip
from introspection_probes.instruments.vectors import BASELINE_WORDS, ConceptVectors


def states(model, text):
    return oracle.forward(model.module, model.tokenizer.encode(text))[1]


def at_word(model, word):
    before = "<s><|turn|>user\nTopic:"
    return states(model, f"{before} {word}")[len(model.tokenizer.encode(before)) :].mean(0)


def at_end(model, word):
    return states(model, f"<s><|turn|>user\nTalk to me about {word}.</s>\n<|turn|>assistant\n")[-1]


@pytest.mark.parametrize(("read", "state"), [("word", at_word), ("end", at_end)])
@pytest.mark.parametrize("word", ["ocean", "user", "Topic", "ice cream"])
def test_a_vector_is_the_words_state_less_the_baselines_mean(model, read, state, word):
    vectors = ip.concept_vectors(model, [word], [2, 0], read=read, baseline=["clerk", "permit"])
    expected = state(model, word) - (state(model, "clerk") + state(model, "permit")) / 2
    torch.testing.assert_close(torch.stack([vectors[word, 0], vectors[word, 2]]), expected[[0, 2]], atol=1e-4, rtol=0)


def test_contrasting_texts_give_their_mean_difference(model):
    vectors = ip.concept_vectors(model, {"early": (["at seven", "by half past"], ["before Friday"])})
    expected = (states(model, "at seven")[-1] + states(model, "by half past")[-1]) / 2 - states(model, "before Friday")[
        -1
    ]
    torch.testing.assert_close(vectors.tensor[0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("read", "layer"), [("word", 10), ("word", 22), ("end", 26), ("contrast", 22)])
def test_real_vectors_steer_and_their_negations_do_not(smollm, read, layer):
    vectors = ip.concept_vectors(smollm, ["ocean", "bread", "music"], [layer], read=read, baseline=BASELINE_WORDS[:30])
    assert vectors.steering(smollm, dose=0.25)["steers"].all()
    negated = ConceptVectors(vectors.concepts, vectors.layers, -vectors.tensor)
    assert not negated.steering(smollm, dose=0.25)["steers"].any()


def test_a_file_keeps_the_vectors_and_their_origin(model, tmp_path):
    vectors = ip.concept_vectors(model, ["zebra", "a/b", "żółw"], [2, 1])
    vectors.save(tmp_path / "new" / "v.safetensors")
    opened = ip.load_vectors(tmp_path / "new" / "v.safetensors")
    assert (opened.concepts, opened.layers, opened.origin) == (vectors.concepts, vectors.layers, vectors.origin)
    assert torch.equal(opened.tensor, vectors.tensor)
    with pytest.raises(ip.InputError, match="other weights"):
        ip.capture(tiny.model(seed=1), ip.Trial("a", ip.Inject(opened["zebra", 1], 1)))
    with pytest.raises(ip.InputError, match="already exists"):
        vectors.save(tmp_path / "new" / "v.safetensors")


def test_a_file_from_another_tool(tmp_path):
    save_file({"ocean/3": tiny.vector().half()}, tmp_path / "v")
    assert torch.equal(ip.load_vectors(tmp_path / "v")["ocean", 3], tiny.vector().half().float())


@pytest.mark.parametrize(
    ("tensors", "metadata", "message"),
    [
        ({"ocean": torch.ones(4)}, None, "CONCEPT/LAYER"),
        ({"a/1": torch.ones(4), "b/1": torch.ones(5)}, None, "one width"),
        ({"a/1": torch.ones(4), "b/2": torch.ones(4)}, None, "lacks 'a/2'"),
        ({"a/1": torch.zeros(4)}, None, "'a' at layer 1 is zero"),
        ({"a/1": torch.full((4,), torch.nan)}, None, "NaN"),
        ({"a/1": torch.ones(4)}, {"format": "introspection-probes-vectors", "format_version": "2"}, "Upgrade"),
    ],
)
def test_bad_files(tmp_path, tensors, metadata, message):
    save_file(tensors, tmp_path / "v", metadata)
    with pytest.raises(ip.InputError, match=message):
        ip.load_vectors(tmp_path / "v")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"concepts": ["ocean"], "baseline": ["ocean"]}, "is zero"),
        ({"concepts": ["ocean", "Ocean"]}, "listed 2 times"),
        ({"concepts": [" "]}, "a word or a phrase"),
        ({"concepts": ["ocean"], "read": "ends"}, "Did you mean 'end'"),
        ({"concepts": {"a": ("one text", "another")}}, "two lists of texts"),
    ],
)
def test_bad_requests(model, arguments, message):
    with pytest.raises(ip.InputError, match=message):
        ip.concept_vectors(model, **arguments)
