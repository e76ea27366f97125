"""The Agents SDK starts a thread and continues it, over either transport."""

import secrets
import subprocess
from collections.abc import Iterator

import pytest
from agents import Agent, Runner
from agents.items import TResponseOutputItem
from agents.mcp import MCPServerStdio, MCPServerStreamableHttp
from agents.testing import ModelCall, ModelStep, ScriptedModel
from orchestrator import call, last_output, report_answer, thread_id_in
from world import PATIENCE_SECONDS, World

pytestmark = pytest.mark.anyio


async def start_and_continue_a_thread(world: World, server: MCPServerStdio | MCPServerStreamableHttp) -> None:
    world.on("pick a word", {"say": "marzipan"})
    world.on("which was it", {"recall": "marzipan"})

    def reply(seen: ModelCall) -> list[TResponseOutputItem]:
        answer, note = last_output(seen)
        assert answer == "marzipan"
        return call("codex-reply", prompt="which was it?", threadId=thread_id_in(note))

    model = ScriptedModel([call("codex", prompt="pick a word"), ModelStep.respond(reply), report_answer()])
    async with server:
        result = await Runner.run(Agent(name="Lead", model=model, mcp_servers=[server]), "go")
    assert result.final_output == "remembered"


async def test_over_stdio(world: World) -> None:
    server = MCPServerStdio(
        {"command": world.codex_link, "args": ["serve"], "env": world.env, "cwd": world.project},
        client_session_timeout_seconds=PATIENCE_SECONDS,
    )
    await start_and_continue_a_thread(world, server)


@pytest.fixture
def http_server(world: World, monkeypatch: pytest.MonkeyPatch) -> Iterator[MCPServerStreamableHttp]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    token = secrets.token_hex()
    command = [world.codex_link, "serve", "--http", "127.0.0.1:0", "--root", str(world.project)]
    env = world.env | {"CODEX_LINK_TOKEN": token}
    with subprocess.Popen(command, env=env, cwd=world.project, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            url = next(line.split()[-1] for line in process.stderr if line.startswith("listening on"))
            yield MCPServerStreamableHttp(
                {"url": url, "headers": {"Authorization": f"Bearer {token}"}, "timeout": PATIENCE_SECONDS},
                client_session_timeout_seconds=PATIENCE_SECONDS,
            )
        finally:
            process.terminate()


async def test_over_http(world: World, http_server: MCPServerStreamableHttp) -> None:
    await start_and_continue_a_thread(world, http_server)
