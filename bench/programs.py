"""Runs npuc and other programs as a user would, each time in a new process."""

import shlex
import subprocess
import time

from bench import places


def run(*command: object) -> str:
    """Returns what the program printed. A failure must not be timed as if it were work, so it raises."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        printed = (result.stdout + result.stderr)[-2000:]
        raise places.BenchError(f"{shlex.join(words)}: exit status {result.returncode}\n{printed}")
    return result.stdout


def wall_ms(*command: object) -> float:
    """From before the process starts until after it has gone."""
    start = time.perf_counter()
    run(*command)
    return (time.perf_counter() - start) * 1e3
