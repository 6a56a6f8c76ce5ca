"""Brings the ways of writing one thing to one spelling, in LaTeX."""

import re
import unicodedata

from repro.grading.reply import GROUP, plain

WORD = "‹"
"""Comes before each word that was set as text, so that `\\text{m}` stays apart from the variable m."""

_TEXT = re.compile(rf"\\(?:text(?:bf|it|rm|sf|tt|normal)?|math(?:rm|sf|tt)|mbox|operatorname) ?{GROUP}")
_LETTERS = re.compile(rf"(?<![\\{WORD}])(?<![^\W\d_])(?=[^\W\d_])")
_RAISED = re.compile("[⁰¹²³⁴-⁹⁺⁻]+")
_SIGNS = str.maketrans(
    {"×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": "/", "π": r"\pi ", "∞": r"\infty ", "±": r"\pm "}
    | {"∪": r"\cup ", "∅": r"\emptyset ", "ℝ": r"\mathbb{R}", "–": "-", "、": ", ", "，": ", ", "。": ""}
    | {"⩽": "≤", "⩾": "≥", "⟨": "(", "⟩": ")", "℃": "°C", "℉": "°F"}
    | {
        sign: r"\frac{{{}}}{{{}}}".format(*unicodedata.normalize("NFKC", sign).split("⁄"))
        for sign in "½⅓⅔¼¾⅕⅛"
    }
)
_COMMANDS = {
    **dict.fromkeys(("dfrac", "tfrac", "cfrac"), r"\frac"),
    **dict.fromkeys(("dbinom", "tbinom"), r"\binom"),
    **dict.fromkeys(("le", "leq", "leqslant"), "≤"),
    **dict.fromkeys(("ge", "geq", "geqslant"), "≥"),
    **dict.fromkeys(("ne", "neq"), "≠"),
    **dict.fromkeys(("big", "Big", "bigl", "bigr", "Bigl", "Bigr", "bigg", "Bigg", "limits"), ""),
    **{"lt": "<", "gt": ">", "approx": "≈", "in": "∈", "equiv": "=", "div": "/", "degree": "°", "mid": "|"},
    **{"langle": "(", "rangle": ")", "lbrace": r"\{", "rbrace": r"\}", "varnothing": r"\emptyset"},
    **{"euro": "€", "pounds": "£", "lor": " or ", "vee": " or "},
}
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<=", "≤"),
        (r">=", "≥"),
        (r"(?<![\d)])!=", "≠"),
        (r"\\%", "%"),
        (rf"(?<=\d)\^\{{ ?{WORD}?(st|nd|rd|th) ?\}}$", r"\1"),
        (rf"(?<=\d) ?{WORD}?(?:[aA]\. ?{WORD}?[mM]\.?|AM)$", f" {WORD}am"),
        (rf"(?<=\d) ?{WORD}?(?:[pP]\. ?{WORD}?[mM]\.?|PM)$", f" {WORD}pm"),
        (r"(?:\{ ?\} ?)?\^ ?(?:\\circ|\{ ?\\circ ?\})", "°"),
        (r"(?<=\d) (?=\d{3}(?![\d/]))", ""),
        (r"(?<![\d,])0,(?=\d{3,}$)", "0."),
        (r"\\frac ?(?:(\d)|\{(\d+)\}) ?(?:(\d)|\{(\d+)\})", r"\\frac{\1\2}{\3\4}"),
        (r"\\(overline|bar|sqrt) ?(\d)", r"\\\1{\2}"),
        (r"√ ?(?:(\d+(?:\.\d+)?|[a-z])|\(([^()]*)\))", r"\\sqrt{\1\2}"),
        (rf"{WORD}?(?<![\\A-Za-z])sqrt ?\(([^()]*)\)", r"\\sqrt{\1}"),
        (rf"{WORD}?(?<![\\A-Za-z])(pi|(?:arc)?(?:sin|cos|tan)|ln|log|exp)(?![A-Za-z])(?!$(?<!pi))", r"\\\1"),
        (rf"{WORD}?(?<![\\A-Za-z])(?i:infinity|inf)\b", r"\\infty"),
        (r"(?<![\w})])\+ ?\\infty", r"\\infty"),
    )
]


def normalised(text: str) -> str:
    if "begin" not in text:  # outside a matrix, two backslashes are one that was escaped
        text = re.sub(r"\\\\(?=[A-Za-z])", r"\\", text)
    text = re.sub(r"(?:\{,\}|,\\!) ?(?=\d{3}(?!\d))(?<!\b0\{,\})", "", text).replace("{,}", ".")
    text = re.sub(r"(?<=[\w)])\*\*(?=[\d(])", "^", text)
    text = _TEXT.sub(lambda found: _LETTERS.sub(WORD, found[1]), text)
    if not text.isascii():
        text = _RAISED.sub(lambda found: f"^{{{found[0]}}}", text).translate(_SIGNS)
        text = unicodedata.normalize("NFKC", text)
    text = re.sub(r"\\([A-Za-z]+)", lambda found: _COMMANDS.get(found[1], found[0]), plain(text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def unmarked(text: str) -> str:
    return " ".join(text.replace(WORD, " ").split())
