import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.cost import cards
from repro.cost.cards import named_machine, this_machine
from repro.cost.speed import FAST, LIKELY, SLOW, Lengths, speed_of
from repro.protocol.models import known_weights, variants_of
from repro.protocol.profile import load_profile
from repro.serving.gpus import MIB, Gpu

SOLUTION = Lengths(statement=700, given=0, generated=9000)


def speed(card, model="deepseek-qwen3-8b"):
    variant = variants_of(load_profile("own", models=[model], engine="vllm"))[-1]
    return speed_of(variant, known_weights()[variant.source], named_machine(card))


@pytest.mark.parametrize(
    ("given", "machine"),
    [
        ("4090", "1 x RTX 4090"),
        ("rtx4090", "1 x RTX 4090"),
        ("2xH100", "2 x H100"),
        ("NVIDIA H100 PCIe", "1 x H100 PCIe"),
        ("NVIDIA H100 80GB HBM3", "1 x H100"),
        (" 4 X NVIDIA A100-SXM4-80GB", "4 x A100 80GB"),
        ("NVIDIA A100-PCIE-40GB", "1 x A100"),
        ("a10g", "1 x A10G"),
        ("NVIDIA RTX 6000 Ada Generation", "1 x RTX 6000 Ada"),
    ],
)
def test_a_card_is_known_by_any_usual_name(given, machine):
    assert str(named_machine(given)) == machine


@pytest.mark.parametrize("given", ["", "4080", "0x4090", "9999xH100", "A1000", "RTX 5090 Laptop GPU"])
def test_another_card_is_refused_with_the_choices(given):
    with pytest.raises(ReproError, match="RTX 3090, RTX 4090"):
        named_machine(given)


@settings(max_examples=100, derandomize=True)
@given(st.text(), st.text("0123456789x* ²٣"))
def test_any_text_is_a_machine_or_a_refusal(name, count):
    try:
        assert 1 <= named_machine(f"{count}{name} L4").count <= cards.MOST_CARDS
    except ReproError as error:
        assert "--gpu" in str(error)


def test_this_machines_cards_are_found_and_a_strange_one_is_said_to_be(monkeypatch):
    def found(*names):
        gpus = [Gpu(n, "", name, 46068 * MIB, 0, 8.9, 600) for n, name in enumerate(names)]
        monkeypatch.setattr(cards, "find_gpus", lambda: gpus)
        return this_machine()

    known, strange = found("NVIDIA L40S", "NVIDIA L40S"), found("NVIDIA Z1")
    assert (known.count, known.card.bandwidth, known.remark) == (2, 864, "")
    assert (strange.card.memory, "doesn't know" in strange.remark) == (46068, True)
    assert "--gpu" in found().remark


def test_a_step_reads_the_weights_or_computes_its_tokens_and_then_reads_the_cache():
    server, size, cache = speed("4090"), 16_381_470_720, 40_000 * 147_456 / (0.75 * 1008e9)
    assert server.step_seconds(8, 40_000, 8, LIKELY) == pytest.approx(size / (0.75 * 1008e9) + cache)
    assert server.step_seconds(64, 40_000, 8, LIKELY) == pytest.approx(576 * size / (0.55 * 165e12) + cache)


def test_time_follows_bandwidth_the_cache_and_speculation(monkeypatch):
    seconds = {card: speed(card).gpu_seconds(SOLUTION, LIKELY) for card in ("H100", "A6000", "A5000", "L4")}
    assert list(seconds.values()) == sorted(seconds.values())
    assert seconds["A5000"] > 1.5 * seconds["A6000"]  # the same bandwidth, and half the memory
    fast, likely, slow = (speed("4090").gpu_seconds(SOLUTION, case) for case in (FAST, LIKELY, SLOW))
    monkeypatch.setenv("REPRO_SPECULATION", "off")
    assert fast < likely < speed("4090").gpu_seconds(SOLUTION, LIKELY) < slow


def test_weights_too_large_for_the_machine_take_more_of_its_cards():
    assert [speed("4090", model).cards for model in ("qwen3-8b", "qwen3-14b", "qwen3-32b")] == [1, 2, 4]
