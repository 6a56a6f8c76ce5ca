"""Finds the program in a reply. The choice never depends on which candidate would pass."""

import re
import symtable
import textwrap
import warnings
from collections.abc import Iterator
from typing import NamedTuple

# A fence starts a line or ends one. Backticks elsewhere, as in a string, are part of the code.
FENCE = re.compile(
    r"(?:^[ \t]*(?:`{3,}+|~{3,}+(?=[ \t]*+\w*+[ \t]*+$))|(?<!`)`{3,}+(?=[\w+#]*+[ \t]*$))"
    r"(?:[ \t]*+(?P<language>(?i:python[\d.]*|py(?:py)?3?)\b|[\w+#]++(?=[ \t]*$)))?"
    r"(?:[ \t]*+(?:(?:title|name|file\w*)=.*)?$\n?)?",
    re.MULTILINE,
)
INLINE_BLOCK = re.compile(r"```(?:python3?|py) ++([^`\n]++)```")
PYTHON = re.compile(r"python[\d.]*|py(py)?3?")
OTHER_LANGUAGES = {
    "c",
    "cpp",
    "c++",
    "c#",
    "csharp",
    "java",
    "javascript",
    "js",
    "go",
    "rust",
    "bash",
    "sh",
    "shell",
}

READS = re.compile(r"\binput\b|\bstdin\b|\b(open|read)\(\s*0|\bfileinput\b")
WRITES = re.compile(r"\bprint\b|\bstdout\b|\bwrite(lines)?\(")
RETURNS = re.compile(r"^[ \t]*+(?:(?:if|else)\b.*: *)?(?:return|yield)\b", re.MULTILINE)
COMMENT = re.compile(r"(?:^| )# .*", re.MULTILINE)
OWN_INPUT = re.compile(r"stdin *= *(?:io\.)?StringIO\((?!.*(?:stdin|open|read))")
CODE_LINE = re.compile(r"^(import \w|from \w+ import |def \w+\(|print\(|[\w, ]+= *\S.*input\()", re.MULTILINE)
PROSE_LINE = re.compile(r"\s*$|##+ |(- |\d+\. )?[#*]*+ ?[A-Z][A-Za-z'’]*+,?( [A-Za-z][^=]*|[:.!*]++\s*)$")

SOURCE_NAME = "<reply>"
warnings.filterwarnings("ignore", module=SOURCE_NAME)


class CodeBlock(NamedTuple):
    language: str
    code: str
    closed: bool


def extract_program(reply: str) -> str | None:
    """The last block that reads and prints; else the last that prints; else code outside any fence."""
    text = reply.replace("\r\n", "\n").removeprefix("\ufeff")
    blocks = [block for block in _blocks(text) if _is_program(block)]
    if blocks:
        return max(reversed(blocks), key=_completeness).code
    if inline := INLINE_BLOCK.findall(text):
        return inline[-1].strip()
    unfenced = _without_prose(FENCE.split(text, maxsplit=1)[0])
    return unfenced if _looks_like_code(unfenced) else None


def extract_function(reply: str, name: str, header: str) -> str | None:
    """The last block that defines the function; else the last that returns, as the body under `header`."""
    text = reply.replace("\r\n", "\n").removeprefix("\ufeff")
    defines = re.compile(rf"^[ \t]*+(?:def|class) +{name}\b|^{name} *=", re.MULTILINE).search
    blocks = [block for block in _blocks(text) if block.language not in OTHER_LANGUAGES]
    blocks.insert(0, _block("", FENCE.split(text, maxsplit=1)[0], closed=False))
    if whole := [block for block in blocks if defines(block.code)]:
        return max(reversed(whole), key=lambda block: block.closed or _parses(block.code)).code
    if not (bodies := [block.code for block in blocks if RETURNS.search(block.code)]):
        return None
    if not defines(header):
        return bodies[-1]
    # An API may strip the spaces that open a reply, and so those of the body's first line alone.
    completed = header + textwrap.indent(bodies[-1], "    "), f"{header}    {bodies[-1]}"
    return next(filter(_parses, completed), completed[0])


def _blocks(text: str) -> Iterator[CodeBlock]:
    opening = None
    for fence in FENCE.finditer(text):
        if opening:
            yield _block(
                opening["language"], text[opening.end() : fence.start()], closed=not fence["language"]
            )
        # A fence that names a language opens a block even where the last one was never closed.
        opening = fence if fence["language"] or not opening else None
    if opening:
        yield _block(opening["language"], text[opening.end() :], closed=False)


def _block(language: str | None, code: str, closed: bool) -> CodeBlock:
    return CodeBlock((language or "").lower(), _tidy(code) if closed else _without_prose(code), closed)


def _tidy(code: str) -> str:
    """Only code that is indented as a whole is touched, so that its string literals stay as written."""
    code = code.lstrip("\n").rstrip()
    return textwrap.dedent(code).lstrip() if code[:1].isspace() else code


def _is_program(block: CodeBlock) -> bool:
    if PYTHON.fullmatch(block.language):
        return bool(block.code)
    return block.language not in OTHER_LANGUAGES and _looks_like_code(block.code)


def _completeness(block: CodeBlock) -> tuple[bool, bool, bool]:
    """A finished block with a syntax error is still the answer; one that was cut off is not."""
    code = COMMENT.sub("", block.code)
    reads, writes = bool(READS.search(code) and not OWN_INPUT.search(code)), bool(WRITES.search(code))
    return writes and reads, writes, block.closed or _parses(block.code)


def _without_prose(text: str) -> str:
    """Sentences before and after the code are dropped, unless the whole is Python as it stands."""
    lines = text.split("\n")
    kept = [number for number, line in enumerate(lines) if not PROSE_LINE.match(line)]
    whole, code = _tidy(text), _tidy("\n".join(lines[kept[0] : kept[-1] + 1])) if kept else ""
    return whole if code != whole and _parses(whole) else code


def _looks_like_code(text: str) -> bool:
    return bool(CODE_LINE.search(text) or ("(" in text and WRITES.search(text) and _parses(text)))


def _parses(code: str) -> bool:
    try:
        symtable.symtable(code, SOURCE_NAME, "exec")
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    return True
