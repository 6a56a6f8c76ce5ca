import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.grading.code.extract import extract_function, extract_program

PROGRAM = "n = int(input())\nif n:\n    print(n)"
DRAFT = "print(input())"
INDENTED = "\n".join(f"    {line}" for line in PROGRAM.split("\n"))

HOLDING_THE_PROGRAM = {
    "bare": PROGRAM,
    "bare, between sentences": f"Sure, here is the code:\n\n{PROGRAM}\n\nThis runs in O(1) time.",
    "bare, under a heading": f"**Solution:**\n{PROGRAM}",
    "lone closing fence": f"{PROGRAM}\n```\nDone (at last).",
    "unclosed": f"```python\n{PROGRAM}",
    "unclosed, then explained": f"```python\n{PROGRAM}\n\n### Explanation\n- **Input Handling**: it is read.",
    "then an example": f"```python\n{PROGRAM}\n```\n```python\n# input: 4\nprint(f(4))\n```",
    "then a test": f"```python\n{PROGRAM}\n```\n```python\nsys.stdin = io.StringIO('4')\nprint(f())\n```",
    "no language": f"```\n{PROGRAM}\n```",
    "unknown language": f"```unknown\n{PROGRAM}\n```",
    "other spelling": f"``` Python3 \n{PROGRAM}\n```",
    "titled": f'```py title="a.py"\n{PROGRAM}\n```',
    "tildes": f"~~~python\n{PROGRAM}\n~~~",
    "long fence": f"````python\n{PROGRAM}\n````",
    "CRLF": f"```python\n{PROGRAM}\n```".replace("\n", "\r\n"),
    "in a list item": f"1. Run:\n    ```python\n{INDENTED}\n    ```",
    "fences on the lines of text and code": f"Code: ```python\n{PROGRAM}```",
    "text right after the fence": f"```python\n{DRAFT}\n```The fix is this.\n```python\n{PROGRAM}\n```",
    "fences that touch": f"```python\n{DRAFT}\n``````python\n{PROGRAM}\n```",
    "after a draft": f"```python\n{DRAFT}\n```\nBetter:\n```python\n{PROGRAM}\n```",
    "after an unclosed draft": f"```python\n{DRAFT}\nNo, again.\n```python\n{PROGRAM}\n```",
    "before a cut-off rewrite": f"```python\n{PROGRAM}\n```\n```python\nprint(int(input(",
    "before its output": f"```python\n{PROGRAM}\n```\nIt prints:\n```\n3\n```",
    "after its input": f"```\n3\n```\n```python\n{PROGRAM}\n```",
    "before a usage example": f"```python\n{PROGRAM}\n```\n```python\nprint(solve(3))\n```",
    "before a fragment": f"```python\n{PROGRAM}\n```\n```python\nn = int(input())\n```",
    "before a shell command": f"```python\n{PROGRAM}\n```\n```bash\npython3 -c 'print(3)' < input\n```",
    "in tags": f"Here it is: <code>{PROGRAM}</code>",
    "in nested tags": f'<answer><pre><code class="language-python">\n{PROGRAM}\n</code></pre></answer>',
    "in an unclosed tag": f"<answer>\n{PROGRAM}",
    "in tags, with more in the text": f"<solution>\n{PROGRAM}\n</solution>\nIt uses <code>print(n)</code>.",
    "quoted": "> ```python\n> " + PROGRAM.replace("\n", "\n> ") + "\n> ```",
    "quoted twice in a list": "1. Run:\n   > > ```\n   > > "
    + PROGRAM.replace("\n", "\n   > > ")
    + "\n   > > ```",
    **{
        f"then {example}": f"```python\n{PROGRAM}\n```\n```python\n{example}\n```"
        for example in [
            "import subprocess\nprint(subprocess.run(['python3', 'a.py'], input='4', stdin=None))",
            "print('input:', 4, f(4))",
            "for input, wanted in [(1, 1)]:\n    print(f(input) == wanted)",
            "def test(input):\n    print(f(input))\ntest(3)",
            "with patch('sys.stdin', StringIO('4')):\n    print(f())",
        ]
    },
}


@pytest.mark.parametrize("form", HOLDING_THE_PROGRAM)
def test_the_program_is_found(form):
    assert extract_program(HOLDING_THE_PROGRAM[form]) == PROGRAM


@pytest.mark.parametrize(
    "reply", ["Use ```python print(3)``` here.", "```print(3)```", "```python print(3)\n```"]
)
def test_a_block_on_one_line(reply):
    assert extract_program(reply) == "print(3)"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "42",
        "I'm sorry, I can't solve this (it is too hard). I would print the sum.",
        "```\n1 2 3\n```",
        "```python\n```",
        '```cpp\nint main() { printf("3"); }\n```',
    ],
)
def test_no_program(reply):
    assert extract_program(reply) is None


@pytest.mark.parametrize(
    "program",
    [
        "print('```')\nprint('~~~')",
        'print("""a\n   \n~~~ x y\n""")',
        "MOD = 7\nprint(MOD)\nFalse or print(1)",
        f"{PROGRAM}\nprint(n))",
    ],
)
def test_code_is_never_altered_or_repaired(program):
    assert extract_program(program) == extract_program(f"```python\n{program}\n```") == program


def test_a_final_program_with_a_syntax_error_is_not_swapped_for_a_draft():
    assert extract_program(f"```python\n{DRAFT}\n```\n```python\nprint(input()\n```") == "print(input()"


def fenced(*blocks):
    return "\nThen:\n".join(f"```python\n{block}\n```" for block in blocks)


HELPER, MAIN = "def twice(n):\n    return 2 * n", "print(twice(int(input())))"


@pytest.mark.parametrize(
    ("blocks", "taken"),
    [
        ([HELPER, MAIN], [0, 1]),
        ([MAIN, HELPER], [1, 0]),
        (["def twice(n):\n    return n", HELPER, "unused = 1", MAIN, "print(twice(4))"], [1, 3]),
        (["import sys", "items = sys.stdin.read().split()", "items.sort()", "print(items[0])"], [0, 1, 2, 3]),
        ([HELPER, "print(twice(4))", MAIN], [0, 2]),
        (["def main():\n    print(input())", "if __name__ == '__main__':\n    main()"], [0, 1]),
        (["def main():\n    print(input())\nmain()", "main()"], [0]),
        (["import math\nprint(input())", "print(math.isqrt(int(input())))"], [1]),
        ([HELPER, "print(twice(int(input())) + missing)"], [1]),
        ([HELPER, f"import sys\ndef main():\n    {MAIN}\nmain()"], [0, 1]),
    ],
)
def test_the_parts_of_a_program_are_joined_and_no_other_block(blocks, taken):
    assert extract_program(fenced(*blocks)) == "\n\n".join(blocks[at] for at in taken)


def test_a_function_is_found_in_parts_and_in_tags():
    function, draft = "def f(n):\n    return twice(math.isqrt(n))", "import math\ndef f(n):\n    pass"
    reply = fenced("import math", draft, function, HELPER, "print(f(4))")
    assert extract_function(reply, "f", "") == f"import math\n\n{HELPER}\n\n{function}"
    assert extract_function(f"So: <code>{function}</code>", "f", "") == function


def test_only_code_that_was_escaped_is_unescaped():
    assert extract_program("So <code>print(1 &lt; 2)</code>") == "print(1 < 2)"
    assert extract_program("<code>print('&lt;')</code>") == "print('&lt;')"
    assert extract_program("print('<code>print(1)</code>')") == "print('<code>print(1)</code>')"


prose = st.text(st.characters(exclude_characters="`~"))


@given(prose, prose)
def test_text_around_a_block_changes_nothing(before, after):
    assert extract_program(f"{before}\n```python\n{PROGRAM}\n```\n{after}") == PROGRAM


@given(st.lists(st.sampled_from(["```", "~~~", "python", "\n", " ", "print(", ")", "\0", "\ud800", "A b"])))
def test_any_reply_gives_part_of_itself_or_nothing(pieces):
    reply = "".join(pieces)
    assert all(line in reply for line in (extract_program(reply) or "").split("\n"))


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "piece", ["`", " ", "\n", "```\n", "~~~ ", "```python ", "(", "a", "a=", "A ", "print(", "> ", "<code>"]
)
def test_a_degenerate_reply_does_not_hang(piece):
    assert extract_program(f"{piece * 100_000}\n```python\n{PROGRAM}\n```") == PROGRAM
    assert (extract_program(piece * 100_000) or "") in piece * 100_000
