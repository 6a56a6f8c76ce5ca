from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.protocol.models import known_weights, variants_of
from repro.protocol.profile import load_profile
from repro.serving.fit import GIB, fit, need_of
from repro.serving.gpus import parse_gpus, visible
from repro.serving.weights import from_config
from tests.serving.rig import CARDS, listing

PAPER = variants_of(load_profile("open"))
SMALL, LLAMA, MIDDLE, LARGE = (
    "Qwen/Qwen3-8B",
    "deepseek-ai/DeepSeek-R1-Distill-Llama-8B",
    "Qwen/Qwen3-14B",
    "Qwen/Qwen3-32B",
)


def need(source):
    return need_of([variant for variant in PAPER if variant.source == source], known_weights()[source])


def replicas(source, *cards):
    return fit(source, known_weights()[source], need(source), parse_gpus(listing(*cards)))


def test_every_set_of_the_papers_weights_is_known():
    assert {variant.source for variant in PAPER} == set(known_weights())


@pytest.mark.parametrize(
    ("source", "width", "inner", "vocabulary"),
    [
        (SMALL, 4096, 12288, 151936),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", 4096, 12288, 151936),
        (MIDDLE, 5120, 17408, 151936),
        (LARGE, 5120, 25600, 151936),
        (LLAMA, 4096, 14336, 128256),
        ("meta-llama/Llama-3.1-8B-Instruct", 4096, 14336, 128256),
    ],
)
def test_a_recorded_shape_adds_up_to_the_recorded_size(source, width, inner, vocabulary):
    known = known_weights()[source]
    norms = 2 * width + (2 * known.head_size if "Qwen" in source else 0)
    layer = 2 * width * known.head_size * (known.heads + known.kv_heads) + 3 * width * inner + norms
    assert known.size == 2 * (known.layers * layer + 2 * vocabulary * width + width)


@pytest.mark.parametrize(
    ("source", "cards", "wanted"),
    [
        (SMALL, ["4090"] * 4, [[0, 1], [2, 3]]),
        (LLAMA, ["4090"] * 4, [[0, 1], [2, 3]]),
        (MIDDLE, ["4090"] * 4, [[0, 1, 2, 3]]),
        (LARGE, ["4090"] * 4, [[0, 1, 2, 3]]),
        (LARGE, ["4090"] * 7, [[0, 1, 2, 3]]),
        (SMALL, ["H100"] * 3, [[0], [1], [2]]),
        (LARGE, ["H100"], [[0]]),
        (LARGE, ["H100"] * 4, [[0, 1], [2, 3]]),
        (SMALL, ["T4"] * 2, [[0, 1]]),
        (SMALL, ["busy 4090", "4090", "4090"], [[1, 2]]),
        (LARGE, ["4090", "H100"], [[1]]),
    ],
)
def test_layouts(source, cards, wanted):
    assert [[gpu.index for gpu in replica.gpus] for replica in replicas(source, *cards)] == wanted


@pytest.mark.parametrize("card", ["4090", "L4", "A10G"])
def test_the_reviewer_profile_fits_one_24_gb_card_with_more_room_than_a_fixed_share_leaves(card):
    for source in {variant.source for variant in variants_of(load_profile("reviewer"))}:
        [replica] = replicas(source, card)
        weights = known_weights()[source]
        fixed = (0.92 * replica.gpus[0].total - 2 * GIB - weights.size) / weights.cache_bytes_per_token
        assert replica.room > fixed > need(source).least
        assert replica.share is None


@pytest.mark.parametrize(("card", "sequences"), [("L4", 32), ("4090", 64), ("H100", 256)])
def test_a_small_cache_is_not_spent_on_sequences_that_it_could_not_hold(card, sequences):
    assert replicas(SMALL, card)[0].sequences == sequences


@pytest.mark.parametrize(("card", "held"), [("L4 with a display", 1), ("L4", 3), ("H100", 12)])
def test_adapters_take_room_and_wait_in_main_memory_where_it_is_short(card, held):
    weights = known_weights()[SMALL]
    [tuned] = fit(SMALL, weights, replace(need(SMALL), adapters=12), parse_gpus(listing(card)))
    # Rank 32 beside q, k, v, o, gate, up and down, in 36 layers, at two bytes a number.
    each = 32 * (2 * (4096 + 4096) + 2 * (4096 + 1024) + 3 * (4096 + 12288)) * 36 * 2
    taken = (replicas(SMALL, card)[0].room - tuned.room) * weights.cache_bytes_per_token
    assert tuned.adapters == held
    assert held * each <= taken < 1.5 * held * each
    assert tuned.room >= need(SMALL).least


def test_the_papers_cards_hold_every_models_whole_context():
    assert (need(LLAMA).context, need(LARGE).context) == (8192 + 40_000 + 8192, 40_960)
    for source in known_weights():
        assert all(replica.room >= need(source).context for replica in replicas(source, *["4090"] * 4))


@pytest.mark.parametrize(
    ("source", "cards", "words"),
    [
        (LARGE, ["4090"] * 3, r"needs at least 69 GiB.*3 x NVIDIA GeForce RTX 4090.*--profile reviewer"),
        (SMALL, ["busy 4090"], r"9 of 24 GiB free.*Free the GPUs"),
        (SMALL, ["V100"], "compute capability 7.5"),
        (SMALL, ["GB10"], "unified memory.*--server"),
    ],
)
def test_a_misfit_says_why(source, cards, words):
    with pytest.raises(ReproError, match=words):
        replicas(source, *cards)


@given(st.sampled_from(sorted(known_weights())), st.lists(st.sampled_from(sorted(CARDS)), max_size=9))
def test_a_layout_uses_each_card_once_and_stays_within_its_free_memory(source, cards):
    weights, layout = known_weights()[source], replicas(source, "H100", *cards)
    used = [gpu for replica in layout for gpu in replica.gpus]
    assert len(used) == len(set(used)) > 0
    for replica in layout:
        assert weights.heads % len(replica.gpus) == 0
        assert len({gpu.name for gpu in replica.gpus}) == 1
        assert all((replica.share or 0) * gpu.total < gpu.free for gpu in replica.gpus)
        assert replica.share or all(gpu.free > 0.95 * gpu.total for gpu in replica.gpus)
        taken = sum(min(gpu.free, (replica.share or 1) * gpu.total) for gpu in replica.gpus)
        assert weights.size + need(source).least * weights.cache_bytes_per_token < taken


def test_warnings_and_fallen_cards_are_not_gpus():
    noise = "Unable to determine the device handle for GPU1: 0000:41:00.0: Unknown Error\n\n"
    [gpu] = parse_gpus(noise + listing("L4") + "WARNING: infoROM is corrupted at gpu 0000:01:00.0\n")
    assert (gpu.name, round(gpu.total / GIB, 1), gpu.capability, gpu.driver) == ("NVIDIA L4", 22.5, 8.9, 580)


@given(st.lists(st.text("0123456789.[]N/A ", max_size=6), min_size=6, max_size=6))
def test_no_odd_value_breaks_the_listing(values):
    [gpu] = parse_gpus(", ".join(["3", *values]))
    assert gpu.index == 3


@pytest.mark.parametrize(
    ("setting", "wanted"),
    [
        (None, [0, 1, 2]),
        ("", []),
        ("-1", []),
        ("2, 0", [2, 0]),
        ("GPU-11c", [1]),
        ("0,7,1", [0]),
        ("GPU", []),
    ],
)
def test_cuda_visible_devices(setting, wanted):
    assert [gpu.index for gpu in visible(parse_gpus(listing("L4", "L4", "L4")), setting)] == wanted


def test_a_config_gives_the_cache_size_of_full_attention_layers():
    text = {
        "num_attention_heads": 8,
        "hidden_size": 512,
        "num_hidden_layers": 3,
        "max_position_embeddings": 99,
    }
    assert from_config(text | {"dtype": "float32"}, 1000).size == 500
    assert from_config(text, 1000).cache_bytes_per_token == 2 * 3 * 8 * 64 * 2
    mixed = text | {"num_key_value_heads": 2, "layer_types": ["sliding_attention"] * 2 + ["full_attention"]}
    assert from_config({"text_config": mixed}, 1000).cache_bytes_per_token == 2 * 1 * 2 * 64 * 2
