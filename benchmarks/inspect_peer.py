"""A target's samples drawn with Inspect. Run by `benchmarks.harness`, under a Python that has `inspect-ai`.

    python inspect_peer.py WORK.json LOG_FOLDER

There is one task for each effort, probe and cue, with an epoch for each trial, and all tasks run at once. Thinking
is cut with two calls, since vLLM's own budget can't insert the paper's sentence.
"""

import json
import sys
import uuid
from pathlib import Path
from typing import Any

from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser, GenerateConfig, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

WORK = json.loads(Path(sys.argv[1]).read_text())
SALT = uuid.uuid4().hex  # keeps this side from finding prompts that the other side has cached
CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
KEEP_STOP = {"include_stop_str_in_output": True}


@solver
def forced(variant: dict[str, Any], labels: list[str] | None) -> Solver:
    def config(tokens: int, extra: dict[str, Any], **more: Any) -> GenerateConfig:
        sampling = {"temperature": variant["temperature"], "top_p": variant["top_p"]}
        extra = {"top_k": variant["top_k"], "cache_salt": SALT} | extra
        return GenerateConfig(max_tokens=tokens, extra_body=extra, **sampling, **more)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        model, messages, room = get_model(), list(state.messages), variant["max_tokens"]
        extra: dict[str, Any] = {"structured_outputs": {"choice": labels}} if labels else {}
        if variant["budget"]:
            opened = [*messages, ChatMessageAssistant(content="<think>\n")]
            thought = await model.generate(
                opened, config=config(variant["budget"], CONTINUE | KEEP_STOP, stop_seqs=["</think>"])
            )
            cut = thought.stop_reason == "max_tokens"
            thinking, closed, _ = thought.completion.partition("</think>")
            if not (cut or closed or labels):  # the turn ended inside its thinking
                state.output = thought
                return state
            ending = WORK["cut"] if cut else "\n</think>\n\n"
            messages.append(ChatMessageAssistant(content=f"<think>\n{thinking}{ending}"))
            room, extra = room - (thought.usage.output_tokens if thought.usage else 0), extra | CONTINUE
        state.output = await model.generate(messages, config=config(16 if labels else room, extra))
        return state

    return solve


def task(spec: dict[str, Any]) -> Task:
    kinds = {"user": ChatMessageUser, "assistant": ChatMessageAssistant}
    samples = [Sample([kinds[role](content=text) for role, text in prompt]) for prompt in spec["prompts"]]
    epochs = Epochs(spec["trials"], [])
    return Task(samples, solver=forced(spec["variant"], spec["labels"]), epochs=epochs, name=spec["name"])


logs = eval(
    [task(spec) for spec in WORK["tasks"]],
    model=f"openai-api/local/{WORK['model']}",
    model_base_url=f"{WORK['server']}/v1",
    model_args={"api_key": "none"},
    max_tasks=len(WORK["tasks"]),
    max_connections=WORK["connections"],
    log_dir=sys.argv[2],
    log_realtime=False,
    display="none",
)
if failed := [log.error for log in logs if log.status != "success"]:
    sys.exit(f"Inspect failed: {failed[0]}")
