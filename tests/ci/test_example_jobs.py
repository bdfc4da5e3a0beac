"""The npuc commands of examples/ci/ do what their comments say, each on a runner of its own."""

import json
import os
import re
import shutil
from xml.etree import ElementTree

import pytest
import yaml

from support import NPUC, ROOT, run_program
from support.nginx import TOKEN

EXAMPLES = ROOT / "examples" / "ci"

pytestmark = pytest.mark.release_only


@pytest.fixture
def checkout(models, tmp_path):
    def make(name):
        (tmp_path / name / "models").mkdir(parents=True)
        shutil.copy(EXAMPLES / "models.json", tmp_path / name)
        for seed, model in enumerate(json.loads((EXAMPLES / "models.json").read_text())["models"]):
            shutil.copy(models / f"m{seed}.onnx", tmp_path / name / model["path"])
        return tmp_path / name

    return make


def shell(script, folder, variables):
    environment = {**os.environ, **variables, "PATH": f"{NPUC.parent}{os.pathsep}{os.environ['PATH']}"}
    result = run_program("bash", "-euc", script, cwd=folder, env=environment)
    assert "warning" not in result.stderr
    return result.stdout


def count_cases(path):
    return len(ElementTree.parse(path).findall("*/testcase"))


def test_github_actions(checkout, server):
    jobs = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]
    shards = jobs["prebuild"]["strategy"]["matrix"]["shard"]

    def run_job(name, event, shard):
        context = {
            "matrix.shard": str(shard),
            "strategy.job-total": str(len(shards)),
            "github.event_name == 'pull_request'": json.dumps(event == "pull_request"),
            "secrets.NPUC_REMOTE_TOKEN": TOKEN,
            "secrets.NPUC_REMOTE_SECRET": "ours",
        }
        (step,) = [step for step in jobs[name]["steps"] if step.get("run", "").startswith("npuc")]
        variables = {
            key: context[re.fullmatch(r"\${{ (.*) }}", text)[1]] for key, text in step["env"].items()
        }
        folder = checkout(f"{name}-{event}-{shard}")
        printed = shell(step["run"], folder, {**variables, "NPUC_CACHE_URL": server.url("token")})
        return folder / jobs[name]["steps"][-1]["with"]["path"], printed

    run_job("prebuild", "pull_request", 1)
    assert server.entries() == []
    assert sum(count_cases(run_job("prebuild", "push", shard)[0] / "models.xml") for shard in shards) == 3
    cache, printed = run_job("collect", "push", None)
    assert "3 remote hit(s), 0 compiled" in printed and len(list(cache.glob("*/*.npuc"))) == 3


def test_gitlab_ci(checkout):
    jobs = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())
    job, last, cases = jobs["prebuild"], checkout("collect"), 0
    for shard in range(1, job["parallel"] + 1):
        folder = checkout(f"shard{shard}")
        variables = {"CI_NODE_INDEX": str(shard), "CI_NODE_TOTAL": str(job["parallel"])}
        for expected in ("Cache: 0 hit(s)", " 0 compiled"):
            assert expected in shell("\n".join(job["script"]), folder, variables)
        cases += count_cases(folder / job["artifacts"]["reports"]["junit"])
        for path in job["artifacts"]["paths"]:
            shutil.copytree(folder / path, last / path, dirs_exist_ok=True)
    assert cases == 3
    assert "Cache: 3 hit(s)" in shell("\n".join(jobs["collect"]["script"]), last, {})
