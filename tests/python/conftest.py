"""The real binary and real Codex, in a throwaway home, on the scripted model of the Rust tests."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import agents
import pytest
from world import World

agents.set_tracing_disabled(True)


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
def world() -> Iterator[World]:
    """`run` sets both variables."""
    program = os.environ["TEST_SCRIPTED_WORLD"]
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin
        assert process.stdout
        place = json.loads(process.stdout.readline())
        yield World(os.environ["TEST_CODEX_LINK"], Path(place["cwd"]), place["env"], process.stdin, process.stdout)
