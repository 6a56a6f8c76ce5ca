"""What a plan assumes, in words."""

from repro.cost.estimate import DEFAULT_ASSUMPTIONS, Estimate
from repro.cost.line import TOKENS_A_SECOND, USUAL_PARAMETERS
from repro.cost.usage import LENGTHS, ratings_drawn, recorded, recorded_as
from repro.protocol.study import Study
from repro.protocol.variant import OPEN_ENGINES


def assumptions(study: Study, expected: Estimate, literal: bool) -> list[str]:
    return [*_tokens(study, literal), *_hardware(expected), *_money(expected)]


def _tokens(study: Study, literal: bool) -> list[str]:
    assumed, votes = DEFAULT_ASSUMPTIONS, study.profile.ratings
    shorter = " and ".join(f"{share:.0%} as long on {key}" for key, share in LENGTHS.items() if share != 1)
    notes = [
        f"Solutions are as long as in {recorded().solutions:,} recorded on Codeforces; by assumption, {shorter}.",
        f"A rating thinks for at most {assumed.rating_thinking} tokens. None was recorded.",
    ]
    alike = {variant.model: recorded_as(variant) for variant in study.work}
    if borrowed := [f"{model} ({key or 'the mean'})" for model, key in alike.items() if key != model]:
        notes.append(f"Models that were not recorded take others' lengths: {', '.join(borrowed)}.")
    if not literal:
        notes.append(
            f"{assumed.agreement:.0%} of ratings give the model's usual label, so a vote is decided after "
            f"{ratings_drawn(votes, assumed.agreement):.1f} of its {votes}."
        )
    return notes


def _hardware(expected: Estimate) -> list[str]:
    engines = {line.engine for line in expected.lines}
    notes = []
    if "vllm" in engines:
        size = f"{USUAL_PARAMETERS / 1e9:.0f}B"
        notes.append(
            f"One 24 GB card generates {TOKENS_A_SECOND} tokens a second at {size} parameters, and fewer in "
            f"proportion at more. This is not measured. A model of unknown size counts as {size}."
        )
    if "embedded" in engines:
        notes.append("The embedded engine needs no GPU, and its time is not estimated.")
    if any(line.weights for line in expected.lines):
        notes.append("Disk is the store and the weights, cached or not. A + marks weights of unknown size.")
    if any(line.engine in OPEN_ENGINES for line in expected.finetuning):
        notes.append("Appendix C's lines cover training and the ratings after each epoch.")
    return notes


def _money(expected: Estimate) -> list[str]:
    lines = [line for line in expected.lines if line.engine not in OPEN_ENGINES and line.to_draw]
    notes = []
    if any(line.dollars for line in lines):
        batched = ", ".join(line.model for line in lines if line.batch)
        discount = f" Batch prices apply to {batched}." if batched else ""
        notes.append(f"Dollars are list prices, with no discount for cached prompts.{discount}")
    if expected.rehearsal:
        notes.append("A rehearsal spends nothing. Its lines show what the real models would cost.")
    if expected.unpriced:
        notes.append(f"The total leaves out {', '.join(expected.unpriced)}, whose price is not known.")
    if free := [line.model for line in lines if line.dollars == 0]:
        notes.append(f"No key is sent for {', '.join(free)}, so it counts as free.")
    return notes
