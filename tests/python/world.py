"""A handle on `tests/fixtures/scripted_world.rs`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

# Only a failing test ever waits this long.
PATIENCE_SECONDS = 120


@dataclass
class World:
    codex_link: str
    project: Path
    env: dict[str, str]
    scripts: IO[str]
    receipts: IO[str]

    def on(self, cue: str, *steps: Mapping[str, object]) -> None:
        """Have Codex's model play `steps`, one a request, when the latest prompt contains `cue`."""
        print(json.dumps({"cue": cue, "steps": steps}), file=self.scripts, flush=True)
        assert self.receipts.readline() == "ready\n"
