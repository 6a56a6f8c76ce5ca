"""Joins a program that a reply gives in several blocks. It goes by names alone, and runs nothing."""

import ast
import builtins
import symtable
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

SOURCE_NAME = "<reply>"
warnings.filterwarnings("ignore", module=SOURCE_NAME)

MOST_PARTS = 50
"""Only so many blocks on either side of the main one are looked at."""

_BUILT_IN = frozenset(dir(builtins))
_SILENT = _BUILT_IN - {"input", "open", "print"}

type Rival = Callable[[str], bool]
"""Whether a block is another attempt at the whole, which is never a part."""


class Names(NamedTuple):
    bound: set[str]
    """At the top level."""
    defined: set[str]
    """Those of them that are functions or classes."""
    free: set[str]
    """Used anywhere, and not bound."""


def scope_of(code: str) -> symtable.SymbolTable | None:
    """None for code that doesn't parse."""
    try:
        return symtable.symtable(code, SOURCE_NAME, "exec")
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def names_in(code: str) -> Names | None:
    if not (top := scope_of(code)):
        return None
    found = [symbol for symbol in _symbols(top) if symbol.is_global()]
    bound = {symbol.get_name() for symbol in found if symbol.is_assigned() or symbol.is_imported()}
    defined = {child.get_name() for child in top.get_children()} & bound
    return Names(bound, defined, {symbol.get_name() for symbol in found} - bound)


class Blocks(NamedTuple):
    codes: Sequence[str]
    main: int
    own: Names
    """Those of the main block."""
    others: dict[int, Names]
    """The blocks that may be parts, by their place: the earlier ones, nearest first, and then the later ones."""


def joined(choose: Callable[[Blocks], list[int]], codes: Sequence[str], main: int, is_rival: Rival) -> str:
    """The blocks at the places that `choose` gives. A main block that doesn't parse stays alone."""
    if len(codes) == 1 or not (own := names_in(codes[main])):
        return codes[main]
    near = [*range(main)[::-1][:MOST_PARTS], *range(main + 1, len(codes))[:MOST_PARTS]]
    found = {at: names_in(codes[at]) for at in near if not is_rival(codes[at])}
    others = {at: names for at, names in found.items() if names and not names.defined & own.defined}
    return "\n\n".join(codes[at] for at in choose(Blocks(codes, main, own, others)))


def with_helpers(blocks: Blocks) -> list[int]:
    """The main block, after those that bind the names that it lacks."""
    return [*sorted(_needed(blocks.others, [blocks.own])), blocks.main]


def whole_program(blocks: Blocks) -> list[int]:
    """The same, and a block that only defines things is followed by the one that calls them.

    The main block stays alone if the others would not complete it.
    """
    codes, main, own, others = blocks
    started = _starts_itself(codes[main], own)
    starts = [at for at, names in others.items() if at > main and names.free & own.defined]
    last = {main: own} | ({starts[0]: others[starts[0]]} if starts and not started else {})
    taken = last | _needed(others, last.values())
    if _lacking(taken.values()) and not any(" import *" in codes[at] for at in taken):
        return [main]
    # A step such as `items.sort()` binds nothing that the rest lacks.
    bound = set().union(*(names.bound for names in taken.values()))
    between = {at: names for at, names in others.items() if min(taken) < at < main}
    steps = [at for at, names in between.items() if names.free & bound and names.free <= bound | _SILENT]
    return [*sorted({*taken, *steps} - {*last}), *last]


def _needed(others: dict[int, Names], users: Collection[Names]) -> dict[int, Names]:
    needed: dict[int, Names] = {}
    while True:
        lacking = _lacking([*users, *needed.values()])
        if (found := next((at for at, names in others.items() if names.bound & lacking), None)) is None:
            return needed
        needed[found] = others[found]


def _lacking(blocks: Collection[Names]) -> set[str]:
    used = set().union(*(names.free for names in blocks))
    return used.difference(_BUILT_IN, *(names.bound for names in blocks))


def _symbols(top: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    scopes = [top]
    while scopes:
        yield from (scope := scopes.pop()).get_symbols()
        scopes += scope.get_children()


def _starts_itself(code: str, names: Names) -> bool:
    """Whether anything outside its definitions uses one of them, or prints."""
    try:
        body = ast.parse(code, SOURCE_NAME).body
    except RecursionError, MemoryError:
        return True
    run = (node for node in body if not isinstance(node, ast.FunctionDef | ast.ClassDef))
    used = {node.id for statement in run for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return bool(used & {*names.defined, "print"})
