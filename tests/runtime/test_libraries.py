"""What the freestanding core and the shared library need, and what they offer."""

import re

from support import BUILD, ROOT, run_program
from support.cpu_levels import CORE, LEVELS, llvm_program

LIBRARY = BUILD / "lib" / "libnpuc_runtime.so.0"


def symbols(path, *options):
    return set(run_program(llvm_program("llvm-nm"), "--format=just-symbols", *options, path).stdout.split())


def test_the_core_needs_only_memory_routines_and_has_no_variables(tmp_path):
    core = tmp_path / "core.o"
    LEVELS[5].clang("-fno-unwind-tables", "-nostdlib", "-fuse-ld=lld", "-r", *CORE, "-o", core)
    assert {"npuc_artifact_load", "npuc_execute"} <= symbols(core, "--defined-only")
    assert [
        name for name in symbols(core, "-u") if not re.fullmatch(r"__aeabi_mem(cpy|clr|set)[48]?", name)
    ] == []
    _text, data, bss, *_ = run_program(llvm_program("llvm-size"), core).stdout.splitlines()[1].split()
    assert (data, bss) == ("0", "0")


def test_the_shared_library_exports_exactly_its_header():
    header = (ROOT / "include" / "npuc" / "runtime.h").read_text()
    declared = set(re.findall(r"NPUC_API [^;(]*?(npuc_\w+)\(", header))
    exported = symbols(LIBRARY, "--dynamic", "--defined-only")
    assert {name for name in exported if not name.startswith("_")} == declared
    assert [name for name in symbols(LIBRARY, "--dynamic", "-u") if "npuc" in name] == []
