"""Finds the program in a reply. The choice never depends on which candidate would pass."""

import html
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from repro.core.records import Problem
from repro.grading.code.parts import joined, names_in, scope_of, whole_program, with_helpers

# A fence starts a line or ends one. Backticks elsewhere, as in a string, are part of the code.
FENCE = re.compile(
    r"(?:^[ \t]*(?:`{3,}+|~{3,}+(?=[ \t]*+\w*+[ \t]*+$))|(?<!`)`{3,}+(?=[\w+#]*+[ \t]*$))"
    r"(?:[ \t]*+(?P<language>(?i:python[\d.]*|py(?:py)?3?)\b|[\w+#]++(?=[ \t]*$)))?"
    r"(?:[ \t]*+(?:(?:title|name|file\w*)=.*)?$\n?)?",
    re.MULTILINE,
)
INLINE_BLOCK = re.compile(r"```(?:python3?|py) ++([^`\n]++)```")
QUOTED_BLOCK = re.compile(
    r"^(?P<marks>(?: {0,8}+>){1,8}+) *+(?:```|~~~).*+(?:\n(?P=marks).*+)*+", re.MULTILINE
)
TAG = re.compile(r"<(/?)(?:code|answer|solution|program|python|pre)(?: [^<>\n]{0,80})?>", re.IGNORECASE)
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

INPUT = re.compile(r"\binput\b")
READS = re.compile(r"\binput *\(|\bstdin\b|\b(open|read)\(\s*0|\bfileinput\b")
WRITES = re.compile(r"\bprint\b|\bstdout\b|\bwrite(lines)?\(")
RETURNS = re.compile(r"^[ \t]*+(?:(?:if|else)\b.*: *)?(?:return|yield)\b", re.MULTILINE)
COMMENT = re.compile(r"(?:^| )# .*", re.MULTILINE)
OWN_INPUT = re.compile(
    r"stdin *= *(?:io\.)?StringIO\((?!.*(?:stdin|open|read))"
    r"|\bsubprocess\.\w+\(|\bfrom subprocess import|\bpatch\(.(?:sys\.stdin|builtins\.input)"
)
CODE_LINE = re.compile(r"^(import \w|from \w+ import |def \w+\(|print\(|[\w, ]+= *\S.*input\()", re.MULTILINE)
PROSE_LINE = re.compile(r"\s*$|##+ |(- |\d+\. )?[#*]*+ ?[A-Z][A-Za-z'’]*+,?( [A-Za-z][^=]*|[:.!*]++\s*)$")


class CodeBlock(NamedTuple):
    language: str
    code: str
    closed: bool


def program_for(problem: Problem, reply: str) -> str | None:
    function = problem.function
    return extract_function(reply, function.name, function.setup) if function else extract_program(reply)


def extract_program(reply: str) -> str | None:
    """The last block that reads and prints; else the last that prints; else code outside any fence."""
    text = _unquoted(reply)
    if blocks := [block for block in _blocks(text) if _is_program(block)]:
        return _program_in(blocks)
    if inline := INLINE_BLOCK.findall(text):
        return inline[-1].strip()
    return _program_in(blocks) if (blocks := list(filter(_is_program, _unfenced(text)))) else None


def extract_function(reply: str, name: str, header: str) -> str | None:
    """The last block that defines the function; else the last that returns, as the body under `header`."""
    text = _unquoted(reply)
    defines = re.compile(rf"^[ \t]*+(?:def|class) +{name}\b|^{name} *=", re.MULTILINE).search
    blocks = [*_unfenced(text), *(block for block in _blocks(text) if block.language not in OTHER_LANGUAGES)]
    codes = [block.code for block in blocks]
    if whole := [at for at, code in enumerate(codes) if defines(code)]:
        main = max(reversed(whole), key=lambda at: blocks[at].closed or _parses(codes[at]))
        return joined(with_helpers, codes, main, lambda code: bool(defines(code)))
    if not (bodies := list(filter(RETURNS.search, codes))):
        return None
    if not defines(header):
        return bodies[-1]
    # An API may strip the spaces that open a reply, and so those of the body's first line alone.
    completed = header + textwrap.indent(bodies[-1], "    "), f"{header}    {bodies[-1]}"
    return next(filter(_parses, completed), completed[0])


def _program_in(blocks: list[CodeBlock]) -> str:
    main = max(reversed(range(len(blocks))), key=lambda at: _completeness(blocks[at]))
    codes = [block.code for block in blocks]
    return joined(whole_program, codes, main, lambda code: all(_reads_and_writes(code)))


def _unquoted(reply: str) -> str:
    """With LF line ends, and without the marks of a quotation that holds a fenced block."""
    text = reply.replace("\r\n", "\n").removeprefix("\ufeff")
    return QUOTED_BLOCK.sub(lambda quote: re.sub(rf"(?m)^{quote['marks']} ?", "", quote[0]), text)


def _unfenced(text: str) -> list[CodeBlock]:
    """The text before any fence. Unless that is Python, what its tags such as <code> hold takes its place."""
    whole = _block("", opening := FENCE.split(text, maxsplit=1)[0], closed=False)
    _, *parts = TAG.split(opening)
    if not parts or (whole.code and _parses(whole.code)):
        return [whole]
    found = [_without_prose(code) for slash, code in zip(parts[::2], parts[1::2], strict=True) if not slash]
    tagged = [CodeBlock("", code if _parses(code) else html.unescape(code), True) for code in found]
    # Tags may also mark single words in the sentences, or stand in the strings of a faulty program.
    return tagged if any(_looks_like_code(b.code) or RETURNS.search(b.code) for b in tagged) else [whole]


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
    reads, writes = _reads_and_writes(block.code)
    return writes and reads, writes, block.closed or _parses(block.code)


def _reads_and_writes(source: str) -> tuple[bool, bool]:
    """An example may use the word `input` in a string, or as a name of its own."""
    code = COMMENT.sub("", source)
    reads = READS.search(code) or (
        INPUT.search(code) and (not (names := names_in(source)) or "input" in names.free)
    )
    return bool(reads and not OWN_INPUT.search(code)), bool(WRITES.search(code))


def _without_prose(text: str) -> str:
    """Sentences before and after the code are dropped, unless the whole is Python as it stands."""
    lines = text.split("\n")
    kept = [number for number, line in enumerate(lines) if not PROSE_LINE.match(line)]
    whole, code = _tidy(text), _tidy("\n".join(lines[kept[0] : kept[-1] + 1])) if kept else ""
    return whole if code != whole and _parses(whole) else code


def _looks_like_code(text: str) -> bool:
    return bool(CODE_LINE.search(text) or ("(" in text and WRITES.search(text) and _parses(text)))


def _parses(code: str) -> bool:
    return scope_of(code) is not None
