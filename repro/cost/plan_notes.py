"""What a plan assumes, in the sentences that `repro plan` prints under its table."""

from repro.core.datasets import DATASETS
from repro.cost.estimate import DEFAULT_ASSUMPTIONS, CostEstimate
from repro.cost.speed import FAST, LIKELY, SLOW
from repro.cost.timing import SPREAD, Timer
from repro.cost.usage import ratings_drawn, recorded, recorded_as
from repro.protocol.study import Study
from repro.protocol.variant import OPEN_ENGINES


def assumptions(study: Study, expected: CostEstimate, timer: Timer, literal: bool) -> list[str]:
    return [*_tokens(study, expected, literal), *_hardware(expected, timer), *_money(expected)]


def _tokens(study: Study, expected: CostEstimate, literal: bool) -> list[str]:
    assumed, votes = DEFAULT_ASSUMPTIONS, study.profile.ratings
    lengths = {key: dataset.solution_length for key, dataset in DATASETS.items()}
    shorter = " and ".join(f"{share:.0%} as long on {key}" for key, share in lengths.items() if share != 1)
    notes = [
        f"Solutions are as long as in {recorded().solutions:,} recorded on Codeforces; by assumption, {shorter}.",
        f"A rating thinks for at most {assumed.rating_thinking} tokens. None was recorded.",
    ]
    alike = {variant.model: recorded_as(variant) for variant in study.work}
    if borrowed := [f"{model} ({key or 'the mean'})" for model, key in alike.items() if key != model]:
        notes.append(f"Models that were not recorded take others' lengths: {', '.join(borrowed)}.")
    if any(line.lengths_seen for line in expected.lines):
        notes.append("Where the run has drawn enough of a kind of sample, their mean length replaces these.")
    if not literal:
        notes.append(
            f"{assumed.agreement:.0%} of ratings give the model's usual label, so a vote is decided after "
            f"{ratings_drawn(votes, assumed.agreement):.1f} of its {votes}."
        )
    return notes


def _hardware(expected: CostEstimate, timer: Timer) -> list[str]:
    engines = {line.engine for line in expected.lines}
    notes = []
    if "vllm" in engines:
        notes += _measured(timer) if timer.pace.stretches else _estimated(timer)
    notes += [
        f"The hours of {source} are unknown. {reason}"
        for source, reason in timer.unknown.items()
        if source not in timer.pace.stretches
    ]
    if "embedded" in engines:
        notes.append("The embedded engine needs no GPU, and its time is not estimated. For vLLM, give --gpu.")
    if any(line.weights for line in expected.lines):
        notes.append("Disk is the store and the weights, cached or not. A + marks weights of unknown size.")
    if any(line.engine in OPEN_ENGINES for line in expected.finetuning):
        notes.append("Appendix C's lines cover training and the ratings after each epoch.")
    return notes


def _estimated(timer: Timer) -> list[str]:
    machine = timer.pace.machine
    notes = [
        f"The hours are for {machine}, and leave out downloading and loading weights. {machine.remark}".strip(),
        f"They are worked out and not measured, at {LIKELY.bandwidth:.0%} of the card's memory bandwidth. The range "
        f"goes from {FAST.bandwidth:.0%} to {SLOW.bandwidth:.0%} with no gain from speculation, at these same lengths.",
    ]
    return notes + [
        f"{source} needs {speed.cards} of these cards, which its hours assume."
        for source, speed in timer.speeds.items()
        if speed.cards > machine.count
    ]


def _measured(timer: Timer) -> list[str]:
    rates = ", ".join(
        f"{source} {stretch.tokens / stretch.seconds:,.0f}"
        for source, stretch in timer.pace.stretches.items()
    )
    return [
        f"The hours follow the pace that this run has measured, in tokens a second: {rates}.",
        f"They count {timer.pace.machine.count} GPU hours for each hour of the run."
        if timer.pace.machine.count > 1
        else "They are hours of the run itself, however many cards its servers have.",
        f"Weights that have not run yet are corrected alike. The range is a factor of {SPREAD} either way.",
    ]


def _money(expected: CostEstimate) -> list[str]:
    lines = [line for line in expected.lines if line.engine not in OPEN_ENGINES and line.to_draw]
    notes = []
    if any(line.dollars for line in lines):
        batched = ", ".join(line.model for line in lines if line.batch)
        discount = f" Batch prices apply to {batched}." if batched else ""
        notes.append(f"Dollars are list prices, with no discount for cached prompts.{discount}")
    if not expected.billed:
        notes.append("A rehearsal spends nothing. Its lines show what the real models would cost.")
    if expected.unpriced:
        notes.append(f"The total leaves out {', '.join(expected.unpriced)}, whose price is not known.")
    if free := [line.model for line in lines if line.dollars == 0]:
        notes.append(f"No key is sent for {', '.join(free)}, so it counts as free.")
    return notes
