"""The few kinds of word that change what a sentence says about an answer.

Answers are found by their place in a reply, which holds in any language. These words mostly keep a value
from being taken for the answer.
"""

import re

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts in which a word may touch a number: Thai, Japanese, Chinese and Korean."""


def _any_of(words: str, anywhere: str = "") -> re.Pattern[str]:
    """`anywhere` is for the scripts and endings in which a word has no edges."""
    return re.compile(rf"\b(?:{words})\b" + (f"|{anywhere}" if anywhere else ""), re.IGNORECASE)


NEGATION = _any_of(
    r"not|no|never|neither|nor|cannot|unable|except|wrong|incorrect\w*|false|impossible|ruled? out|eliminat\w+"
    r"|nicht|kein\w*|falsch\w*|pas|faux|fausse|non(?!-)|não|ni(?= .* ni )|fals[oa]|errad[oa]|sbagliat[oa]|niet|geen"
    r"|nie|není|nem|inte|ikke|ei|nu|değil\w*|yanlış\w*|tidak|bukan|không|si(?:o|yo)|не|нет|невер\w+|неправ\w+"
    r"|δεν|לא|ليست?|لا|نیست",
    r"n['’]t\b|नहीं|[不非错錯]|排除|ない|ません|間違|아[니닙닌]|않|ไม่",
)
DOUBT = _any_of(
    r"if|whether|unless|maybe|perhaps|possibly|might|(?-i:may)|could|guess(?:ed|ing|(?! of))|seems"
    r"|hmm+|at first|too (?:low|high|small|large|big)|doubt\w*|suppos\w+"
    r"|assum\w+|unsure|thought(?!:)|tempting|let(?: me| us|['’]s)|(?:I|we)(?: \w+)? (?:need|must|have to)"
    r"(?! (?:choose|pick|select|go|say))|try|check|consider|so far|^\W*(?:first|next|now|step)"
    r"|quizás?|tal vez|podría|si|talvez|forse|peut-être|pourrait|vielleicht|könnte|wenn|falls|возможно|если",
    r"可能|也许|或许|如果|假设|是否|かもしれ|もし|아마|만약",
)
ALTERNATIVE = _any_of(
    r"or|either|alternatively|maybe|perhaps|possibly|(?:could|might|may) (?:also )?be|oder|ou|oppure|или|veya|atau",
    r"或|还是|または|또는",
)
_SECOND_THOUGHT = "wait|actually|sorry|oops|correction|I meant?|on second thoughts?"
CORRECTION = _any_of(
    rf"{_SECOND_THOUGHT}|rather|instead|wrong|incorrect|mistake|slip|no(?=[,:.!])", r"不对|错了"
)
SECOND_THOUGHT = _any_of(_SECOND_THOUGHT, "等等")
RETRACTION = _any_of(
    r"(?:that|this)(?: is|['’]s| was| can)(?: wrong| incorrect| an? (?:mistake|error)"
    r"|(?: ?not|n?['’]t)(?: be)? (?:right|correct))"
    r"|I (?:made an? (?:\w+ )?(?:mistake|error)|was wrong|mis(?:count|calculat)ed|misread)|scratch that"
    r"|das ist falsch|c['’]est faux|me equivoqué|это неверно",
    r"不对|我?[算搞弄]错了",
)
CONCLUSION = _any_of(r"so|thus|therefore|hence|giving|gives|which means", r"所以|因此|\\implies|\\Rightarrow")
REASON = _any_of(r"because|since|porque|weil|denn|parce|perché|потому", r"(?<=, )(?:as|which|where)\b|因为")
_ANSWER = (
    "respuesta|resposta|réponse|risposta|antwort|antwoord|odpowiedź|ответ|відповідь|cevap|jawaban|đáp án"
)
_ANSWER_ANYWHERE = "答案|答え|正解|정답|답은|उत्तर|الإجابة|الجواب|คำตอบ"
ANSWER = _any_of(f"answer|{_ANSWER}", f"{_ANSWER_ANYWHERE}|选(?= ?[A-Z])")
ANSWER_LABEL = "[:：](?i:{})".format(
    "|".join(f"(?<={word}{gap}.)" for word in f"{_ANSWER}|{_ANSWER_ANYWHERE}".split("|") for gap in ("", " "))
)
"""The colon of 'Antwort:' and its like. A pattern that starts with the colon is much the quicker to search."""
