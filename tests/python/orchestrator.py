"""Steps for the agent's own scripted model, which knows only what the SDK shows a model."""

import re
import uuid

from agents.items import TResponseOutputItem
from agents.testing import ModelCall, ModelStep, assistant_message, function_call


def call(tool: str, **arguments: str) -> list[TResponseOutputItem]:
    return [function_call(tool, arguments, call_id=f"call-{uuid.uuid4()}")]


def last_output(seen: ModelCall) -> list[str]:
    """The text blocks of the latest tool result."""
    output = seen.input[-1]["output"]
    return [output] if isinstance(output, str) else [block["text"] for block in output]


def thread_id_in(text: str) -> str:
    found = re.search(r"threadId: ([0-9a-f-]{36})", text)
    assert found, text
    return found[1]


def report_answer() -> ModelStep:
    return ModelStep.respond(lambda seen: [assistant_message(last_output(seen)[0])])
