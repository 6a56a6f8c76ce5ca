"""Every engine meets a server that echoes its key, and no file or output of the run holds a piece of one."""

import json
import sqlite3
import zipfile
from contextlib import ExitStack, asynccontextmanager, closing
from itertools import count
from urllib.parse import quote

from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from repro.engines.api.rehearsal.script import ScriptedReply
from tests.engines.api.endpoint import Endpoint
from tests.engines.api.providers import Provider, in_thread, running
from tests.instant_server import make_app
from tests.tiny_model import tiny_tokenizer

KEYS = {
    "VLLM_API_KEY": "vl-Qw7ZtR2mXk9/PdL4sNb8+Hc1yJf6",
    "REPRO_ENDPOINT_KEY": "ep-Ub3KxT8nWq5/MzG7rDv2+Yh9cSa4",
    "OPENAI_API_KEY": "sk-Fj6LpE1oVs4/BnX9wCt3+Rk7gAm2",
    "GEMINI_API_KEY": "AI-Hd2NyI5uZe8/TqW3jPx6+Lv1bKo9",
    "HF_TOKEN": "hf_Gs5MwO9aYr2CiU7kEz4Jt8dXn3",
}


def echo(key):
    return f"{key} {quote(key, safe='')} {json.dumps(key).replace('/', r'\/')} {key[:20]}..."


def complaining(refuses):
    """Refuses some requests and quotes their key, at many places where a complaint might be cut short."""
    places = count(0, 37)

    @web.middleware
    async def complain(request, handler):
        if not (request.method == "POST" and refuses(await request.text())):
            return await handler(request)
        key = request.headers.get("x-goog-api-key") or request.headers["Authorization"].split()[1]
        message = f"Refused{'!' * (next(places) % 400)} {echo(key)}"
        return web.json_response({"error": {"code": 400, "message": message}}, status=400)

    return complain


@asynccontextmanager
async def serving(app, refuses):
    app.middlewares.append(complaining(refuses))
    async with Server(app) as server:
        yield str(server.make_url(""))


class Echoing(Provider):
    def __init__(self, engine, key):
        super().__init__(engine)
        self.key, self.wire = key, complaining(is_spoilt)

    def usual(self, call):
        return super().usual(call) if call.labels else ScriptedReply(echo(self.key), 0, 20, 100)


def is_spoilt(text):
    return "~" in text


def start_servers(stack, model):
    """The options that name four echoing servers, and the variables that name the providers' two."""
    tokenizer = tiny_tokenizer()
    tokenizer.save_pretrained(model)
    tilde = tokenizer.convert_tokens_to_ids("~")
    server = stack.enter_context(
        in_thread(serving(make_app(model), lambda text: tilde in json.loads(text)["prompt"]))
    )
    said = echo(KEYS["REPRO_ENDPOINT_KEY"])
    endpoint = Endpoint(
        ["chat_template_kwargs", "thinking_token_budget", "response_format"],
        says=said,
        alters=lambda _, reply: (
            reply.update(model=said)
            or reply["choices"][0]["message"].update(reasoning=said * ("reasoning_content" in str(reply)))
        ),
    )
    app = web.Application()
    app.router.add_post("/v1/chat/completions", endpoint.complete)
    url = stack.enter_context(in_thread(serving(app, is_spoilt)))
    options = ["--model", model, "--server", server, "--model", "mine", "--endpoint", f"mine={url}/v1"]
    options += ["--model", "gpt-5-mini", "--model", "gemini-2.5-flash"]
    openai = stack.enter_context(running(Echoing("openai", KEYS["OPENAI_API_KEY"])))
    gemini = stack.enter_context(running(Echoing("gemini", KEYS["GEMINI_API_KEY"])))
    return options, {"OPENAI_BASE_URL": openai.url, "GOOGLE_GEMINI_BASE_URL": gemini.url}


def test_a_planted_key_is_in_no_file_and_no_output(cli, tmp_path):
    out, problems = tmp_path / "out", tmp_path / "problems.csv"
    problems.write_text("id,kind,question,answer\np1,math,What is 1 + 1?,2\np2,math,What is ~1?,-2\n")
    study = ["reproduce", "table1", "--problems", problems, "--run", out / "run", "--yes"]
    study += ["--budgets", "0,100", "--trials", "2", "--ratings", "2"]
    with ExitStack() as stack:
        options, addresses = start_servers(stack, tmp_path / "model")
        keys = {name: f"{key}\r" for name, key in KEYS.items()}  # as a file saved on Windows leaves them
        environment = keys | addresses | {"GOOGLE_API_KEY": ""}
        in_url = f"{addresses['OPENAI_BASE_URL']}/{KEYS['HF_TOKEN']}"
        ended = [
            cli(*study, *options, env=environment),
            cli(*study, "--model", "mine", "--endpoint", in_url, env=environment),
            # Without the keys in the environment, these would show whatever the store holds.
            cli("status", out / "run"),
            cli("export", out / "run", out / "samples.csv"),
            cli("bundle", out / "run", out / "run.zip"),
        ]
    assert [each.returncode for each in ended] == [0, 2, 0, 0, 0], "".join(each.stderr for each in ended)

    with closing(sqlite3.connect(out / "run/run.sqlite")) as db:
        refused = "failures JOIN variants ON variants.id = variant WHERE reason LIKE '%[key]%'"
        assert db.execute(f"SELECT count(DISTINCT model) FROM {refused}").fetchone() == (4,)
        for column, table in ("response", "texts"), ("thinking", "texts"), ("served_model", "samples"):
            assert db.execute(f"SELECT 1 FROM {table} WHERE {column} LIKE '%[key]%'").fetchone()
    with zipfile.ZipFile(out / "run.zip") as bundle:
        bundle.extractall(out / "unpacked")
    written = {str(file): file.read_bytes() for file in out.rglob("*") if file.is_file()}
    assert str(out / "run/report/index.html") in written
    written["output"] = "".join(each.stdout + each.stderr for each in ended).encode()
    pieces = {key[at : at + 7].encode() for key in KEYS.values() for at in range(3, len(key) - 6)}
    assert not {name for name, content in written.items() if any(piece in content for piece in pieces)}
