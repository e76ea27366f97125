"""The Python `mcp` client puts Codex's request to its user, in both generations of the protocol."""

from typing import Literal

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.context import ClientRequestContext
from mcp.types import ElicitRequestParams, ElicitResult
from world import PATIENCE_SECONDS, World

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("action", ["accept", "decline"])
@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_a_command_runs_only_if_accepted(
    world: World, mode: str, revision: str, action: Literal["accept", "decline"]
) -> None:
    asking_to_write = {
        "cmd": "touch approved",
        "login": False,
        "justification": "it must write",
        "sandbox_permissions": "with_additional_permissions",
        "additional_permissions": {"file_system": {"write": [str(world.project)]}},
    }
    world.on("write", {"call": ["exec_command", asking_to_write]}, {"say": "done"})
    shown: list[str] = []

    async def answer(context: ClientRequestContext, params: ElicitRequestParams) -> ElicitResult:
        shown.append(params.message)
        return ElicitResult(action=action)

    server = StdioServerParameters(command=world.codex_link, args=["serve"], env=world.env, cwd=world.project)
    async with Client(server, mode=mode, elicitation_callback=answer, read_timeout_seconds=PATIENCE_SECONDS) as client:
        assert client.protocol_version == revision
        result = await client.call_tool("codex", {"prompt": "write"})

    assert ["touch approved" in message for message in shown] == [True]
    assert result.structured_content["content"] == "done"
    assert (world.project / "approved").exists() == (action == "accept")
    assert ("declined" in result.structured_content) == (action == "decline")
