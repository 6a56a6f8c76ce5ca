"""What `repro status` prints."""

import pandas as pd

from repro.engines.api.spending import spent
from repro.store.database import Store
from repro.store.provenance import Setup, read_setup
from repro.store.status import failure_reasons, gaps_by_cue, run_status, waiting_note

COUNTS = ("stored", "missing", "redrawn", "ungraded", "truncated", "cut", "thinking_tokens", "answer_tokens")


def status_lines(store: Store) -> list[str]:
    setup, table = read_setup(store) or Setup(profile="none"), run_status(store)
    lines = [
        f"Profile: {setup.profile}" + (f". Targets: {', '.join(setup.targets)}" if setup.targets else "")
    ]
    if len(table):
        cells = {name: list(map(count_text, table[name])) for name in COUNTS}
        lines.append(table[["model", "effort"]].assign(**cells).to_string(index=False))
    lines.append(f"{table['stored'].sum():,} samples stored, {table['missing'].sum():,} missing.")
    lines += gaps_by_cue(table)
    if uncounted := table["uncounted"].sum():
        lines.append(f"Solutions without a token count, which the totals leave out: {uncounted:,}.")
    lines += [f"{count:,} failed: {reason}" for reason, count in failure_reasons(store).items()]
    if dollars := spent(store):
        lines.append(f"Spent: ${dollars:,.2f}")
    return [*lines, note] if (note := waiting_note(store)) else lines


def count_text(count: float) -> str:
    return "unknown" if pd.isna(count) else f"{count:,.0f}"
