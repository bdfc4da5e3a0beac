"""Runs what Vela makes of a model on the simulator, and compares the results with an independent witness."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench import vela
from support import tool

BUILDS = [(name, goal) for name in vela.CONFIGURATIONS for goal in ("Performance", "Size")]
ONE_BUILD = [("ethos-u55-128", "Performance")]
FIXED_INPUTS = 4  # of an ethos-u operator: payload, constants, arena and fast scratch


@dataclass
class Run:
    """One ethos-u operator of one build, and what the simulator made of it."""

    build: str
    path: Path
    index: int
    inputs: list
    outputs: list
    verdict: str = ""
    results: dict = field(default_factory=dict)  # by output name, with a row for each sample


def tensor_name(graph, index):
    return graph.Tensors(index).Name().decode()


def split_operators(compiled):
    """The input and output names of each ethos-u operator, and the kinds of those left on the CPU."""
    kinds = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    model = schema.Model.GetRootAs(compiled)
    graph, on_npu, on_cpu = model.Subgraphs(0), [], []
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        code = model.OperatorCodes(operator.OpcodeIndex())
        if code.CustomCode() == b"ethos-u":
            inputs = [tensor_name(graph, i) for i in operator.InputsAsNumpy()[FIXED_INPUTS:]]
            on_npu.append((inputs, [tensor_name(graph, i) for i in operator.OutputsAsNumpy()]))
        else:
            on_cpu.append(kinds[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())])
    return on_npu, on_cpu


def compile_builds(model, builds=BUILDS, options=()):
    """The runs that the builds need, without those that repeat a file, and the kinds of CPU operators."""
    runs, cpu_kinds, seen = [], set(), set()
    for configuration, goal in builds:
        path = vela.compile_model(model, configuration, goal, options)
        compiled = path.read_bytes()
        if compiled not in seen:
            seen.add(compiled)
            on_npu, on_cpu = split_operators(compiled)
            runs += [Run(f"{configuration} {goal}", path, i, *names) for i, names in enumerate(on_npu)]
            cpu_kinds.update(on_cpu)
    return runs, cpu_kinds


def simulate(runs, samples, folder):
    """Gives each operator the witness's values of its inputs, so operators on the CPU are no obstacle."""
    arguments = []
    for k, run in enumerate(runs):
        (folder / f"{k}.in").write_bytes(b"".join(s[name].tobytes() for s in samples for name in run.inputs))
        arguments += [run.path, run.index, folder / f"{k}.in", folder / f"{k}.out"]
    verdicts = tool("simulate_vela", *arguments).stdout.splitlines()
    for k, (run, verdict) in enumerate(zip(runs, verdicts, strict=True)):
        run.verdict = verdict
        if verdict == "ok":
            record = np.dtype(
                [(name, samples[0][name].dtype, (samples[0][name].size,)) for name in run.outputs]
            )
            rows = np.frombuffer((folder / f"{k}.out").read_bytes(), record)
            assert len(rows) == len(samples)
            run.results = {name: rows[name] for name in run.outputs}


def differences(run, samples):
    """The simulator's results less the witness's, for all outputs and samples in one array."""
    assert run.verdict == "ok", f"{run.build}: {run.verdict}"
    wanted = {name: np.stack([sample[name].ravel() for sample in samples]) for name in run.outputs}
    return np.concatenate([(run.results[name].astype(np.int64) - wanted[name]).ravel() for name in wanted])
