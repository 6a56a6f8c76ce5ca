"""Problems whose tests call a function. Their Python is parsed here, and only ever run in the sandbox."""

import ast
import builtins
import re
import warnings
from typing import Any

from repro.core.tables import cells
from repro.problems.rows import prose

SOURCE_NAME = "<problem>"
warnings.filterwarnings("ignore", module=SOURCE_NAME)

USUAL_IMPORTS = """\
from string import *
from re import *
from collections import *
from heapq import *
from bisect import *
from copy import *
from math import *
from random import *
from itertools import *
from functools import *
from operator import *
from builtins import *
from typing import *
import bisect, collections, copy, functools, heapq, itertools, math, operator, random, re, string, sys
sys.setrecursionlimit(50_000)
"""
"""LeetCode's solutions count on these, and so the harnesses of the data sets that hold its problems give them."""


def parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source, SOURCE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise cells.bad(source, f"it should be Python ({error})") from error


def identifier(cell: Any) -> str:
    """LeetCode's copies write `Solution().name`."""
    if not (name := cells.name(cell).removeprefix("Solution().")).isidentifier():
        raise cells.bad(cell, "give the name of a Python function")
    return name


def statements(cell: Any) -> list[str]:
    """Python as one text, or as a list of statements."""
    is_list = not isinstance(cell, str) or cell.lstrip().startswith("[")
    return cells.listed(prose)(cell) if is_list else [prose(cell)]


def runnable(cell: Any) -> str:
    """Code that may end in a function with no body yet."""
    source = "\n".join(statements(cell)).rstrip()
    source += "\n    pass\n" if source.endswith(":") else "\n"
    parsed(source)
    return source


def checks_of(name: str, cell: Any) -> str:
    """With a call of each test that they only define, such as HumanEval's `check(candidate)`."""
    tree = parsed(source := "\n".join(statements(cell)))
    used = _names(tree)
    idle = [n for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef) and n.name not in used]
    for node in idle:
        if isinstance(node, ast.ClassDef) and "Test" in " ".join([node.name, *map(ast.unparse, node.bases)]):
            raise cells.bad(
                source, f"nothing runs the class {node.name}. Write its tests as assert statements"
            )
    tests = [n for n in idle if isinstance(n, ast.FunctionDef) and re.fullmatch(r"check|test\w*", n.name)]
    calls = [f"{node.name}({name if node.args.args else ''})" for node in tests]
    if name not in used and not any(node.args.args for node in tests):
        raise cells.bad(source, f"it should call {name}, or define check(candidate)")
    return "\n".join([source, *(f"assert {call} is not False" for call in calls)])


def tested_name(checks: str, reference: str) -> str:
    """The one function that the checks call, which MBPP names nowhere else."""
    tree = parsed(checks)
    called = {n.func.id for n in ast.walk(tree) if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)}
    if reference:
        called &= {node.name for node in parsed(reference).body if isinstance(node, ast.FunctionDef)}
    else:
        called -= set(dir(builtins))
    if len(called) != 1:
        raise cells.bad(checks, "it doesn't show which one function is tested, so give entry_point")
    return called.pop()


def borrowed(checks: str, reference: str) -> tuple[str, str]:
    """The imports, and the classes, that the checks take from the reference solution."""
    used, body = _names(parsed(checks)), parsed(reference).body
    imports = [
        node
        for node in body
        if isinstance(node, ast.Import) and used & {alias.asname or alias.name for alias in node.names}
    ]
    classes = [node for node in body if isinstance(node, ast.ClassDef) and node.name in used]
    return "\n".join(map(ast.unparse, imports)), "\n".join(map(ast.unparse, classes))


def _names(tree: ast.Module) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
