"""An Agents SDK agent that hands coding tasks to Codex, and keeps one Codex thread for each topic.

Usage: python delegate.py TOPIC TASK [TASK ...]
"""

import argparse
import asyncio
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agents import Agent, FunctionToolResult, Model, RunContextWrapper, Runner, ToolsToFinalOutputResult
from agents.mcp import MCPServer, MCPServerStdio, MCPToolCustomDataContext, create_static_tool_filter

# The SDK gives up on a call after 5 seconds unless told otherwise. A job's own limit is one hour.
CALL_TIMEOUT_SECONDS = 3700

WHO_CAN_FIX = {
    "link": "See the stderr of codex-link",
    "codex": "Check Codex's installation, login and config",
    "model": "Check the account and its quota",
    "sandbox": "Check that Codex's sandbox works on this machine",
}


class NeedsOperatorError(Exception):
    """A failure that no other call from the agent can get past."""


class Topic:
    """A line of work, whose thread id is kept in a file so that a later run continues it."""

    def __init__(self, name: str, folder: Path) -> None:
        self.file = folder / f"{name}.json"
        self.thread_id: str | None = json.loads(self.file.read_text())["threadId"] if self.file.exists() else None

    def save(self, thread_id: str) -> None:
        self.thread_id = thread_id
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(json.dumps({"threadId": thread_id}))


def connect(command: str = "codex-link", env: dict[str, str] | None = None, cwd: Path | None = None) -> MCPServerStdio:
    """Make the one connection that every task shares, which keeps Codex warm."""
    return MCPServerStdio(
        {"command": command, "args": ["serve"], "env": env or {}, "cwd": cwd or Path.cwd()},
        name="codex",
        client_session_timeout_seconds=CALL_TIMEOUT_SECONDS,
        cache_tools_list=True,
        tool_filter=create_static_tool_filter(allowed_tool_names=["codex", "codex-reply"]),
        custom_data_extractor=structured_half,
    )


def structured_half(call: MCPToolCustomDataContext) -> Mapping[str, Any] | None:
    """The agent reads a result's text; this program reads its fields."""
    return call.structured_content


def raise_unless_agent_can_recover(error: Mapping[str, Any]) -> None:
    """The agent can correct its own request, and repeat a call that may work later."""
    if error["layer"] != "request" and not error["retryable"]:
        raise NeedsOperatorError(f"{WHO_CAN_FIX[error['layer']]}: {error['message']}")


async def delegate(codex: MCPServer, topic: Topic, task: str, model: Model | None = None) -> str:
    def instructions(_run: RunContextWrapper[None], _agent: Agent[None]) -> str:
        if topic.thread_id is None:
            return "Hand the task to the `codex` tool, and report its answer."
        return f"Hand the task to the `codex-reply` tool with threadId: {topic.thread_id}, and report its answer."

    def after_calls(_run: RunContextWrapper[None], results: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
        for result in results:
            fields = getattr(result.run_item, "custom_data", None) or {}
            # A failed turn has a thread too, and it can be continued.
            if "threadId" in fields:
                topic.save(fields["threadId"])
            if "error" in fields:
                raise_unless_agent_can_recover(fields["error"])
        return ToolsToFinalOutputResult(is_final_output=False)

    agent = Agent[None](
        name="Lead", instructions=instructions, model=model, mcp_servers=[codex], tool_use_behavior=after_calls
    )
    return str((await Runner.run(agent, task)).final_output)


async def main() -> None:
    parser = argparse.ArgumentParser(description="Hand tasks to Codex, in one thread for each topic.")
    parser.add_argument("topic")
    parser.add_argument("tasks", nargs="+", metavar="task")
    arguments = parser.parse_args()
    topic = Topic(arguments.topic, Path(".codex-threads"))
    async with connect() as codex:
        for task in arguments.tasks:
            print(await delegate(codex, topic, task))


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except NeedsOperatorError as error:
        sys.exit(str(error))
