"""A fixture for testing prompts with pytest. `copilot-ask` must be on PATH."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest


@pytest.fixture
def copilot_run(tmp_path: Path) -> Callable[..., dict[str, Any]]:
    """Runs a prompt in `tmp_path`, with any flags of `copilot-ask run`, and returns its result."""

    def run(prompt: str, *flags: str) -> dict[str, Any]:
        command = ["copilot-ask", "run", "--json", "--timeout", "120", *flags, "--", prompt]
        done = subprocess.run(
            command, cwd=tmp_path, input="", capture_output=True, text=True, check=False
        )
        if done.returncode not in (0, 1):
            pytest.fail(done.stderr)
        result: dict[str, Any] = json.loads(done.stdout)
        return result

    return run
