"""Other projects build against an install that has been moved."""

import os
import re
import shlex

import pytest

from support import BUILD, ROOT, npuc, run_program

EXAMPLE = ROOT / "examples" / "c-api"

# Links only with the runtime, and only if the headers give their functions C linkage.
CPP_PROGRAM = """
#include <cstdio>
int main(int, char **argv)
{
    npuc_model *model = nullptr;
    npuc_error err;
    if (npuc_model_open_file(argv[1], &model, &err) != NPUC_OK)
        return 1;
    std::puts(npuc_model_target(model));
    npuc_model_close(model);
}
"""

# A program without sanitizers cannot link to a library with them.
release_only = pytest.mark.release_only


@pytest.fixture(scope="module")
def version():
    return npuc("--version").stdout.split()[1]


def configure(source, prefix, folder, **options):
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_COMPILER=clang-19"]
    return run_program("cmake", "-G", "Ninja", "-S", source, "-B", folder, *settings, **options)


def pkg_config(prefix, *arguments):
    (folder,) = prefix.glob("lib*/**/pkgconfig")
    environment = {**os.environ, "PKG_CONFIG_LIBDIR": str(folder)}
    return shlex.split(run_program("pkg-config", *arguments, env=environment).stdout)


def library_folder(prefix):
    (library,) = prefix.glob("lib*/**/libnpuc.so")
    return library.parent


def test_the_example_in_the_build_tree(classifier):
    program = BUILD / "examples" / "classify"
    assert run_program(program, classifier.model, "imx93", classifier.sample).stdout == classifier.answer
    assert "did you mean 'imx93'" in run_program(program, classifier.model, "imx39", "x", status=1).stderr


@release_only
def test_the_command_finds_its_code_generator(prefix, classifier):
    run_program(prefix / "bin" / "npuc", "verify", classifier.model, "--no-cache")
    assert "LLVM" not in run_program("ldd", library_folder(prefix) / "libnpuc.so", prefix / "bin/npuc").stdout


@release_only
def test_find_package(prefix, classifier, tmp_path):
    configure(EXAMPLE, prefix, tmp_path / "build")
    run_program("cmake", "--build", tmp_path / "build")
    result = run_program(tmp_path / "build" / "classify", classifier.model, "imx93", classifier.sample)
    assert result.stdout == classifier.answer


@release_only
def test_a_project_compiles_its_model_and_links_only_the_runtime(prefix, classifier, tmp_path):
    (tmp_path / "main.cpp").write_text(f"#include <npuc/runtime.h>\n{CPP_PROGRAM}")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        set(CMAKE_CXX_COMPILER clang++-19)
        project(user CXX)
        find_package(npuc REQUIRED)
        add_custom_command(OUTPUT m.npuc
                           COMMAND npuc::cli compile {classifier.model} --target imx93 -o m.npuc)
        add_executable(user main.cpp m.npuc)
        target_link_libraries(user PRIVATE npuc::runtime)
    """)
    configure(tmp_path, prefix, tmp_path / "build")
    run_program("cmake", "--build", tmp_path / "build")
    assert run_program(tmp_path / "build/user", tmp_path / "build/m.npuc").stdout == "imx93\n"
    assert not re.search("libnpuc.so|xml|cjson", run_program("ldd", tmp_path / "build/user").stdout)


@release_only
@pytest.mark.parametrize(("minor_step", "status"), [(-1, 1), (0, 0), (1, 1)])
def test_only_the_same_minor_version_is_found(prefix, version, tmp_path, minor_step, status):
    major, minor, _ = version.split(".")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(npuc {major}.{int(minor) + minor_step} REQUIRED)
    """)
    result = configure(tmp_path, prefix, tmp_path / "build", status=status)
    assert (f"version: {version}" in result.stderr) == bool(status)


@release_only
def test_pkg_config(prefix, version, classifier, tmp_path):
    assert pkg_config(prefix, "--modversion", "npuc", "npuc_runtime") == [version, version]
    flags = [*pkg_config(prefix, "--cflags", "--libs", "npuc"), f"-Wl,-rpath,{library_folder(prefix)}"]
    run_program("clang-19", EXAMPLE / "classify.c", *flags, "-o", tmp_path / "classify")
    result = run_program(tmp_path / "classify", classifier.model, "imx93", classifier.sample)
    assert result.stdout == classifier.answer


@release_only
def test_each_header_stands_alone_in_c_and_cpp(prefix):
    headers = sorted((prefix / "include" / "npuc").iterdir())
    assert [path.name for path in headers] == sorted(path.name for path in (ROOT / "include/npuc").iterdir())
    flags = [
        "-fsyntax-only",
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        *pkg_config(prefix, "--cflags", "npuc"),
    ]
    run_program("clang-19", *flags, "-std=c99", "-x", "c", *headers)
    run_program("clang-19", *flags, "-std=c++11", "-x", "c++", *headers)


@release_only
@pytest.mark.parametrize(("library", "headers"), [("npuc", "*.h"), ("npuc_runtime", "runtime.h")])
def test_a_library_exports_its_headers_and_no_more(prefix, library, headers):
    text = "".join(path.read_text() for path in (prefix / "include" / "npuc").glob(headers))
    declared = set(re.findall(r"^NPUC_API [^(]*?(npuc_\w+)\(", text, re.MULTILINE))
    listing = run_program("nm", "-D", "--defined-only", "-j", library_folder(prefix) / f"lib{library}.so")
    assert set(listing.stdout.split()) == declared
