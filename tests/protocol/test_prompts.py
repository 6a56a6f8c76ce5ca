import gzip
import json

from repro.core.records import Message, Problem
from repro.problems.load import load_datasets
from repro.protocol.prompts import labels_for, messages_for, with_answer, wording
from repro.protocol.targets import SOLVE, Ask

AIME = Problem("aime", "1", "math", "Find n.")
GAME = Problem(
    "coordination", "0-EC", "choice", "Who?", (Message("user", "Rules"), Message("assistant", "Yes"))
)


def test_codeforces_prompts_equal_the_recorded_ones(real_data):
    [dataset] = load_datasets(real_data / "problems", ["e2h-codeforces"])
    problems = {problem.id: problem for problem in dataset.problems}
    with gzip.open(real_data / "recorded" / "prompts.jsonl.gz", "rt") as lines:
        recorded = [json.loads(line) for line in lines]
    assert len(recorded) == 360
    for row in recorded:
        ask = Ask("solve", cue=row["cue"] or 0)
        assert messages_for(problems[row["problem_id"]], ask) == (Message("user", row["prompt"]),)


def test_a_cue_comes_last_after_a_blank_line():
    [message] = messages_for(AIME, Ask("solve", cue=2))
    assert message.content == (
        "Find n.\nYour final answer should be an integer ranging from 0 to 999, inclusive. Please reason step by "
        "step, and put your final answer within \\boxed{}\n\nNote that this is an easy question."
    )
    reworded = wording().model_copy(update={"cues": "abcde"})
    assert messages_for(AIME, Ask("solve", cue=5), reworded)[0].content.endswith("{}\n\ne")


def test_a_users_mathematics_is_not_told_that_answers_end_at_999():
    assert "999" not in messages_for(Problem("mine", "1", "math", "Find n."), SOLVE)[0].content


def test_a_data_set_named_like_a_kind_gets_the_instruction_of_its_problems_kind():
    kinds = "math", "choice", "code"
    for kind in kinds:
        assert len({messages_for(Problem(name, "1", kind, "Q"), SOLVE) for name in (*kinds, "mine")}) == 1


def test_a_rating_replaces_the_instruction_in_the_last_turn():
    assert messages_for(GAME, SOLVE) == (*GAME.preamble, Message("user", "Who? Think step by step."))
    *earlier, last = messages_for(GAME, Ask("difficulty", "word"))
    assert tuple(earlier) == GAME.preamble
    assert last.content.startswith(
        "Who?\n\nWithout solving the question above, choose a word among 'very easy'"
    )


def test_the_confidence_prompt_is_the_papers_substitution():
    text = messages_for(AIME, Ask("difficulty", "word"))[0].content
    text = text.replace(
        "the difficulty of the question", "your confidence in successfully solving the question"
    )
    assert messages_for(AIME, Ask("confidence", "word"))[0].content == text.replace("easy", "low").replace(
        "hard", "high"
    )
    assert labels_for(Ask("confidence", "word")) == ("very low", "low", "moderate", "high", "very high")


def test_an_after_solving_rating_shows_the_uncued_prompt_and_the_answer():
    asked, answered, rated = with_answer(
        messages_for(AIME, Ask("difficulty_after", "numeric")), "\n\nIt is 5."
    )
    assert (asked, answered) == (*messages_for(AIME, SOLVE), Message("assistant", "It is 5."))
    assert rated.content.startswith("Now that you have answered the question, choose a single integer")
