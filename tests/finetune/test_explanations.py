import asyncio
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.backends.opening import EngineOptions
from repro.core.errors import ReproError
from repro.core.records import Choice, Problem, Reply
from repro.cost.finetuning import training_cost
from repro.engines.api.rehearsal.script import ScriptedReply
from repro.engines.api.spending import SpendingCap, spent
from repro.engines.base import Engine, SampleError
from repro.finetune import stage
from repro.finetune.explanations import Explainer, explanation_in, explanation_prompt, instructions, two_lines
from repro.finetune.plan import explainer_of
from repro.problems.coordination import preamble
from repro.protocol.profile import load_profile
from repro.store.database import write_run
from tests.engines.api.providers import Provider, running
from tests.finetune.studies import study_of

CHOICES = (Choice("A", "Wait."), Choice("B", "Play {card} 2."))
PROBLEM = Problem(
    "coordination", "1-TOM", "choice", "What next?", preamble("Hanabi.", "Help."), ("B",), choices=CHOICES
)
GOOD = "Explanation: It is playable.\nAnswer: Play {card} 2."


def test_the_prompt_has_the_games_hint_the_papers_stubs_and_the_quoted_answer():
    turns = explanation_prompt(PROBLEM)
    assert [turn.role for turn in turns] == ["system", "user", "assistant", "user", "assistant", "user"]
    assert turns[0].content.endswith(instructions().hints["hanabi"])
    assert turns[2].content == "I understand the environment. Please tell me how I can help."
    assert turns[4].content == "I understand. Please provide the scenario/question."
    assert turns[5].content.startswith('What next?\n\nThe answer is "Play {card} 2."')
    other = explanation_prompt(replace(PROBLEM, preamble=preamble("Tag.", "Help.")))
    assert other[0].content.endswith(instructions().general_hint)


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        "Sure.\n**Explanation:** It is\nplayable.\n\n**Answer**: B. play {card} 2",
        "explanation: It is playable.\r\nANSWER: play the second card",
    ],
)
def test_an_accepted_reply_becomes_two_lines_with_the_gold_answer(reply):
    assert two_lines(explanation_in(reply, PROBLEM), PROBLEM) == GOOD


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Explanation: It is playable.",
        "Explanation: It is playable.\nAnswer:",
        "Explanation:\nAnswer: Play {card} 2.",
        "Explanation: The Gold\nanswer says so.\nAnswer: Play {card} 2.",
        "Explanation: Nothing is playable.\nAnswer: Wait.",
        "Explanation: Nothing is playable.\nAnswer: A. Wait",
        "Explanation: Nothing is playable.\nAnswer: A",
    ],
)
def test_a_reply_without_both_lines_with_meta_talk_or_for_another_option_is_rejected(reply):
    assert explanation_in(reply, PROBLEM) is None


@given(st.text(), st.text())
def test_whatever_is_accepted_makes_exactly_two_lines(first, second):
    explanation = explanation_in(f"Explanation: {first}\nAnswer: {second}", PROBLEM)
    assert two_lines(explanation or "", PROBLEM).splitlines()[1:] == ["Answer: Play {card} 2."]


class Scripted(Engine):
    concurrency = 2

    def __init__(self, **replies):
        self.replies, self.keys = replies, []

    async def draw(self, request):
        self.keys.append(request.key)
        text = self.replies[request.messages[-1].content.split()[0]].pop(0)
        if text is None:
            raise SampleError("the server failed")
        if text == "rejected":
            raise SampleError("the prompt was rejected", retry=False)
        return Reply(text, None, 0, 1, 1, "stop", "scripted")


def test_ten_tries_at_most_and_none_is_paid_for_twice(tmp_path):
    problems = [replace(PROBLEM, id=name, question=name) for name in ("late", "never", "broken")]
    engine = Scripted(late=["no"] * 9 + [GOOD], never=["no", "rejected"] * 6, broken=["no", None])
    with write_run(tmp_path) as store:
        explainer = Explainer(explainer_of(load_profile("paper")), 0, 10, store)
        with pytest.raises(ReproError, match=r"no reply for 1 .*the server failed"):
            asyncio.run(explainer.draw(problems, engine))
        assert len(set(engine.keys)) == 22
        assert explainer.pending(problems) == problems[2:]
        again = Scripted(broken=[GOOD])
        asyncio.run(explainer.draw(problems, again))
        assert len(again.keys) == 1
        assert explainer.accepted(problems) == {"late": "It is playable.", "broken": "It is playable."}


@pytest.fixture
def taught(monkeypatch):
    """Stops a run where training would start, and collects the replies that it would have trained on."""
    replies = []

    def note(plan, base, examples, store, options):
        replies.extend(example.reply for example in examples if example.dataset == "coordination")
        return {}

    monkeypatch.setattr(stage, "_trained", note)
    monkeypatch.setattr(stage, "check_training", lambda base, options: None)
    return replies


def test_explanations_come_through_the_api_engine_and_are_kept(tmp_path, taught):
    script = Provider("openai")
    script.plays = [
        ScriptedReply(text, 0, 10, 100) for text in ("Hm.", "Explanation: A 3 fits.\nAnswer: the left one")
    ]
    with write_run(tmp_path) as store:
        with running(script):
            study = study_of(finetune={}, unexplained=True, endpoints={"gpt-4.1": script.url})
            assert training_cost(study, store).explanations == 1
            stage.finetuned_work(study, store, EngineOptions(), SpendingCap(store, 1.0))
        stage.finetuned_work(study, store, EngineOptions(), None)
        assert taught == ["Explanation: A 3 fits.\nAnswer: Play the left card."] * 2
        assert [call.effort for call in script.billed] == [None, None]
        assert spent(store) > 0
        assert training_cost(study, store).explanations == 0


def test_without_a_key_the_papers_profile_stops_before_training_and_names_the_way_out(
    tmp_path, taught, monkeypatch
):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with write_run(tmp_path) as store, pytest.raises(ReproError, match=r'gpt-4\.1.*explainer = "none"'):
        stage.finetuned_work(study_of(finetune={}, unexplained=True), store, EngineOptions(), None)
    assert not taught
