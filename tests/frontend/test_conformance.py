"""ONNX's own tests of its operators: each passes or is refused as unsupported; none gets a wrong answer."""

import pytest

from support import ROOT, tool
from support.conformance import evaluated, run_generated
from support.importer import UNSUPPORTED, Refused, table_names

LEAST_SHARE = 0.99

# ONNX has no test of these; tests/frontend/test_operators.py and test_onnxruntime_dialect.py do.
UNTESTED = {"GlobalLpPool", "SimplifiedLayerNormalization"}


def assert_no_faults(faults):
    assert not faults, "\n".join(f"{name}: {text[:400]}" for name, text in faults.items())


def passing_cases():
    return [outcome.case for outcome in evaluated() if outcome.case]


def operators_of(case):
    return frozenset(node.op_type for node in case.model.graph.node)


@pytest.mark.release_only
def test_on_the_evaluator():
    outcomes = evaluated()
    failed = [outcome for outcome in outcomes if outcome.error]
    is_refusal = [isinstance(o.error, Refused) and o.error.status == UNSUPPORTED for o in failed]
    assert_no_faults(
        {o.name: str(o.error) for o, refused in zip(failed, is_refusal, strict=True) if not refused}
    )

    counted = [outcome for outcome in outcomes if outcome.is_counted and outcome.suite == "node"]
    refused = [outcome.name for outcome in counted if outcome.error]
    print(f"{len(outcomes) - len(failed)} of {len(outcomes)} pass; of {len(counted)} counted, not {refused}")
    assert len(counted) > 1300
    assert len(refused) <= (1 - LEAST_SHARE) * len(counted), refused
    assert set(table_names("standard")).difference(*map(operators_of, passing_cases())) == UNTESTED


@pytest.mark.release_only
def test_one_case_of_each_operator_as_generated_code(tmp_path):
    chosen = {
        operators_of(case): case for case in reversed(passing_cases()) if len(case.model.graph.node) == 1
    }
    assert_no_faults(run_generated(list(chosen.values()), tmp_path))


@pytest.mark.slow
def test_every_case_as_generated_code(tmp_path):
    cases = passing_cases()
    faults = {}
    for start in range(0, len(cases), 200):
        faults |= run_generated(cases[start : start + 200], tmp_path)
    assert_no_faults(faults)


def test_the_tables_are_sorted():
    for names in map(table_names, ["standard", "ml", "microsoft", "quark", "vai"]):
        assert names == sorted(set(names)) != []


def test_the_manual_lists_the_operators():
    assert (ROOT / "docs" / "operators.md").read_text() == tool("list_operators").stdout
