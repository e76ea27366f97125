"""`examples/agents_sdk/delegate.py`."""

from pathlib import Path

import pytest
from agents.items import TResponseOutputItem
from agents.testing import ModelCall, ModelStep, ScriptedModel
from delegate import NeedsOperatorError, Topic, connect, delegate
from orchestrator import call, last_output, report_answer, thread_id_in
from world import World

pytestmark = pytest.mark.anyio


def obedient(prompt: str) -> ScriptedModel:
    """Passes the prompt on, to whichever tool its instructions name."""

    def hand_over(seen: ModelCall) -> list[TResponseOutputItem]:
        assert {tool.name for tool in seen.tools} == {"codex", "codex-reply"}
        assert seen.system_instructions
        if "codex-reply" in seen.system_instructions:
            return call("codex-reply", prompt=prompt, threadId=thread_id_in(seen.system_instructions))
        return call("codex", prompt=prompt)

    return ScriptedModel([ModelStep.respond(hand_over), report_answer()])


async def test_a_topic_keeps_its_thread_across_tasks_and_runs(world: World, tmp_path: Path) -> None:
    world.on("pick", {"say": "marzipan"})
    world.on("again", *[{"recall": "marzipan"}] * 3)
    async with connect(world.codex_link, world.env, world.project) as codex:
        topic = Topic("sweets", tmp_path)
        assert await delegate(codex, topic, "go", obedient("pick")) == "marzipan"
        assert await delegate(codex, topic, "go", obedient("again")) == "remembered"
    async with connect(world.codex_link, world.env, world.project) as codex:
        assert await delegate(codex, Topic("sweets", tmp_path), "go", obedient("again")) == "remembered"
        assert await delegate(codex, Topic("other", tmp_path), "go", obedient("again")) == "forgotten"


async def test_the_agent_reads_a_bad_request_and_a_passing_failure(world: World, tmp_path: Path) -> None:
    world.on("work", {"fail": [500, {"message": "oops"}]}, {"say": "done"})
    model = ScriptedModel([call("codex", prompt="work", cwd=cwd) for cwd in ["nowhere", ".", "."]])
    model.enqueue(report_answer())
    async with connect(world.codex_link, world.env, world.project) as codex:
        assert await delegate(codex, Topic("t", tmp_path), "go", model) == "done"
    bad_request, outage = ("\n".join(last_output(seen)) for seen in model.calls[1:3])
    assert "nowhere" in bad_request
    assert "later" in outage


async def test_a_spent_quota_stops_the_run_and_keeps_the_thread(world: World, tmp_path: Path) -> None:
    world.on("work", {"fail": [429, {"type": "usage_limit_reached", "message": "spent"}]})
    async with connect(world.codex_link, world.env, world.project) as codex:
        with pytest.raises(NeedsOperatorError, match="account and its quota"):
            await delegate(codex, Topic("t", tmp_path), "go", obedient("work"))
    assert Topic("t", tmp_path).thread_id


async def test_a_missing_codex_stops_the_run(world: World, tmp_path: Path) -> None:
    async with connect(world.codex_link, world.env | {"CODEX_CLI_PATH": "no-such-codex"}, world.project) as codex:
        with pytest.raises(NeedsOperatorError, match="Codex's installation"):
            await delegate(codex, Topic("t", tmp_path), "go", obedient("work"))
