"""A remote cache saves compiles, never fails one, and neither leaks the token nor runs unsigned code."""

import base64
import hashlib
import hmac
import itertools
import json
import re
import socket
import struct
from dataclasses import dataclass

import pytest

import npuc as api
from support import BUILD, NPUC, ROOT, npuc, provider, run_program
from support.nginx import TOKEN

HEADER_BYTES = 216


@dataclass
class Outcome:
    status: str
    reason: str
    counts: dict
    warnings: list
    artifact: bytes
    printed: str


@pytest.fixture
def runner(models, tmp_path):
    """Each call is a new machine, with an empty local cache unless one is named."""
    numbers = itertools.count()

    def compile_on_runner(url, *options, model="m0.onnx", cache=None):
        folder, output = tmp_path / f"cache-{cache or next(numbers)}", tmp_path / "out.npuc"
        place = ["--cache-dir", folder, "--remote-cache", url, "-o", output]
        result = npuc("compile", models / model, "--target", "imx93", "--json", *place, *options)
        cache = json.loads(result.stdout)["cache"]
        counts = {name: count for name, count in cache["remote"].items() if count and name != "url"}
        warnings = re.findall("warning: (.*)", result.stderr)
        texts = "".join(path.read_text("latin-1") for path in folder.glob("*/*"))
        printed = result.stdout + result.stderr + texts
        return Outcome(cache["status"], cache["reason"], counts, warnings, output.read_bytes(), printed)

    return compile_on_runner


def seal(key, artifact, secret=None, version=1):
    """An entry as docs/cache.md describes it."""
    head = b"NPUCACHE" + struct.pack("<IIQ", version, secret is not None, len(artifact))
    head += key.encode() + hashlib.sha256(artifact).hexdigest().encode()
    return (
        head
        + (hmac.new(secret.encode(), head, "sha256").hexdigest().encode() if secret else bytes(64))
        + artifact
    )


def test_one_runner_compiles_and_the_next_needs_no_code_generator(server, runner, monkeypatch, tmp_path):
    first = runner(server.url(), model="split.onnx")
    assert (first.status, first.counts, first.warnings) == ("miss", {"misses": 1, "uploads": 1}, [])
    monkeypatch.setenv("NPUC_CODEGEN", str(tmp_path / "absent"))
    second = runner(
        server.url() + "/", "--require-cache-hit", "--cache-key=any", model="split.onnx", cache="b"
    )
    assert (second.status, second.counts, second.artifact) == ("remote-hit", {"hits": 1}, first.artifact)
    assert runner(server.url(), "--cache-key=any", model="split.onnx", cache="b").status == "hit"
    requests = server.take_requests()
    assert [(r.method, r.status) for r in requests] == [("GET", 404), ("PUT", 201), ("GET", 200)]
    assert all(re.fullmatch("/open/ac/[0-9a-f]{64}", r.uri) for r in requests)


def test_whatever_changes_the_artifact_changes_the_key(server, runner):
    changes = [[], ["--target=ethos-u55-128"], ["--cpu=avx2"], ["--optimize=size"]]
    assert {runner(server.url(), *change).status for change in changes} == {"miss"}
    assert runner(server.url(), model="m1.onnx").status == "miss"
    assert len(server.entries()) == 5


@pytest.mark.parametrize("secret", [None, "short", "longer than a block of SHA-256 " * 3 + "."])
def test_the_format_of_an_entry(server, runner, monkeypatch, secret):
    if secret:
        monkeypatch.setenv("NPUC_REMOTE_SECRET", secret + "\n")
    artifact = runner(server.url()).artifact
    (entry,) = server.entries()
    assert entry.read_bytes() == seal(entry.name, artifact, secret)


def test_read_only_and_no_cache(server, runner, models):
    assert runner(server.url(), "--remote-read-only").counts == {"misses": 1}
    npuc("compile", models / "m0.onnx", "--no-cache", "--remote-cache", server.url())
    assert [r.method for r in server.take_requests()] == ["GET"]
    runner(server.url())
    assert runner(server.url(), "--remote-read-only").status == "remote-hit"


def test_tls_and_a_token(server, runner, monkeypatch):
    url, trusted = server.url("token", tls=True), ["--remote-ca-file", server.ca_file]
    assert "answered 401 (set NPUC_REMOTE_TOKEN)" in runner(url, *trusted).warnings[0]
    monkeypatch.setenv("NPUC_REMOTE_TOKEN", "wrong-" + TOKEN)
    wrong = runner(url, *trusted)
    assert "answered 401 (check NPUC_REMOTE_TOKEN)" in wrong.warnings[0] and wrong.counts == {"errors": 1}
    server.take_requests()

    monkeypatch.setenv("NPUC_REMOTE_TOKEN", TOKEN + "\n")
    untrusted, misnamed = runner(url), runner(url.replace("127.0.0.1", "localhost"), *trusted)
    assert "certificate is not trusted" in untrusted.warnings[0] and "another name" in misnamed.warnings[0]
    assert "certificates from absent.pem" in runner(url, "--remote-ca-file=absent.pem").warnings[0]
    assert server.take_requests() == []
    outcomes = [wrong, untrusted, runner(url, *trusted), runner(url, *trusted)]
    assert [outcome.status for outcome in outcomes] == ["miss", "miss", "miss", "remote-hit"]
    assert not any(TOKEN in outcome.printed for outcome in outcomes)


def test_the_token_stays_with_its_server(server, runner, monkeypatch):
    runner(server.url())
    monkeypatch.setenv("NPUC_REMOTE_TOKEN", TOKEN)
    assert runner(server.url("to-token")).status == "remote-hit"
    server.take_requests()
    assert runner(server.url("to-other")).status == "remote-hit"
    seen = [(r.port, r.authorization) for r in server.take_requests()]
    assert seen == [(server.ports["plain"], f"Bearer {TOKEN}"), (server.ports["other"], "-")]

    downgraded = runner(server.url("to-other", tls=True), "--remote-ca-file", server.ca_file)
    assert "from HTTPS to plain HTTP" in downgraded.warnings[0]
    assert [r.port for r in server.take_requests()] == [server.ports["tls"]]
    # This spelling also leads to the tests' server, but npuc cannot tell that it is this machine.
    assert "not sent over plain HTTP" in runner(server.url().replace("127.0.0.1", "2130706433")).warnings[0]
    monkeypatch.setenv("NPUC_REMOTE_TOKEN", "a\r\nX-Other: b")
    assert "more than one line" in runner(server.url()).warnings[0]
    assert server.take_requests() == []


def test_a_password_or_a_query_is_sent_but_never_shown(server, runner, models):
    outcome = runner(server.url("broken").replace("//", "//me:hunter2@") + "?signature=hunter3")
    (request,) = server.take_requests()
    assert request.authorization == "Basic " + base64.b64encode(b"me:hunter2").decode()
    assert request.uri.endswith("?signature=hunter3")
    assert f"remote cache {server.url('broken')}: " in outcome.warnings[0] and "hunter" not in outcome.printed
    address = server.url().removeprefix("http://")
    for url in (f"ftp://me:hunter@{address}", f"http://me:hunter/2@{address}", "http://me:hunter@/", address):
        message = npuc("compile", models / "m0.onnx", "--remote-cache", url, status=2).stderr
        assert "--remote-cache: " in message and "hunter" not in message


@pytest.mark.parametrize(
    ("kind", "warning"),
    [
        ("dead", "onnect"),
        ("silent", "timed out (--remote-timeout is 0.1 s); continuing with the local cache"),
        ("trickle", "timed out"),
        ("broken", "answered 500; continuing with the local cache"),
        ("circle", "redirects more than 3 times"),
        ("no libcurl", "libcurl.so.4 cannot be loaded"),
    ],
)
def test_a_bad_server_warns_once_and_fails_nothing(server, runner, monkeypatch, tmp_path, kind, warning):
    levels = ["--cpu=cortex-a55", "--cpu=avx2"]
    good = runner(server.url(), *levels)
    if kind == "no libcurl":
        monkeypatch.setenv("NPUC_LIBCURL", str(tmp_path / "absent.so"))
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if kind == "silent":
            own.listen()
        is_nginx = kind in ("trickle", "broken", "circle")
        url = server.url(kind) if is_nginx else f"http://127.0.0.1:{own.getsockname()[1]}"
        timeout = ["--remote-timeout=0.1"] if "timed out" in warning else []
        outcome = runner(url, *levels, *timeout)
    assert (outcome.status, outcome.counts, outcome.artifact) == ("miss", {"errors": 1}, good.artifact)
    assert len(outcome.warnings) == 1 and warning in outcome.warnings[0]
    assert outcome.reason.endswith("; the remote cache is unavailable")


@pytest.mark.parametrize(("location", "status", "errors"), [("no-uploads", 403, 1), ("small", 413, 2)])
def test_a_server_that_refuses_uploads_is_still_read(server, runner, location, status, errors):
    runner(server.url())
    outcome = runner(server.url(location), "--cpu=cortex-a55", "--cpu=avx2", "--cpu=aarch64")
    assert (outcome.status, outcome.counts) == ("remote-hit", {"hits": 1, "misses": 2, "errors": errors})
    assert len(outcome.warnings) == 1 and f"answered {status} to an upload" in outcome.warnings[0]


def require_rejected(server, runner, entry, cases):
    good = entry.read_bytes()
    for contents, cause in cases:
        entry.write_bytes(contents)
        outcome = runner(server.url())
        assert (outcome.status, outcome.counts) == ("miss", {"misses": 1, "rejected": 1, "uploads": 1}), cause
        assert f"the remote entry {cause}" in outcome.reason and cause in outcome.warnings[0]
        assert (outcome.artifact, entry.read_bytes()) == (good[HEADER_BYTES:], good)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_a_damaged_entry_is_a_counted_miss_and_is_replaced(server, runner):
    other = runner(server.url(), "--remote-read-only", model="m1.onnx").artifact
    artifact = runner(server.url()).artifact
    (entry,) = server.entries()
    good = entry.read_bytes()
    damaged = [
        b"",
        b"<html>Please log in</html>" * 20,
        good[:100],
        good[:-1],
        good + b"\0",
        flipped(good, 900),
    ]
    cases = [
        *((contents, "is damaged") for contents in damaged),
        (seal(entry.name, flipped(artifact, 900)), "is damaged"),
        (seal(entry.name, artifact, version=2), "has format 2, but this npuc reads format 1"),
        (seal(entry.name, other), "holds the result of another compile"),
    ]
    require_rejected(server, runner, entry, cases)


def test_with_a_secret_only_what_it_signed_for_this_key_is_used(server, runner, monkeypatch):
    monkeypatch.setenv("NPUC_REMOTE_SECRET", "ours")
    artifact = runner(server.url()).artifact
    (entry,) = server.entries()
    runner(server.url(), model="m1.onnx")
    (other,) = [path.read_bytes() for path in server.entries() if path != entry]
    signature = entry.read_bytes()[HEADER_BYTES - 64 : HEADER_BYTES]
    changed = seal(entry.name, other[HEADER_BYTES:], "theirs")
    cases = [
        (seal(entry.name, artifact), "is not signed"),
        (seal(entry.name, artifact, "theirs"), "is not signed with this secret"),
        (other, "was made for another key"),
        (other[:24] + entry.name.encode() + other[88:], "is not signed with this secret"),
        (changed[: HEADER_BYTES - 64] + signature + changed[HEADER_BYTES:], "is not signed with this secret"),
        (flipped(entry.read_bytes(), 900), "is damaged"),
    ]
    require_rejected(server, runner, entry, cases)
    assert runner(server.url()).status == "remote-hit"
    monkeypatch.setenv("NPUC_REMOTE_SECRET", "")
    assert "NPUC_REMOTE_SECRET is set, but empty" in runner(server.url()).warnings[0]
    monkeypatch.delenv("NPUC_REMOTE_SECRET")
    assert runner(server.url()).status == "remote-hit"


def test_the_size_of_an_entry_is_bounded(server, runner):
    size = len(runner(server.url()).artifact) + HEADER_BYTES
    assert runner(server.url(), "--remote-max-size", size).status == "remote-hit"
    outcome = runner(server.url(), "--remote-max-size", size - 1)
    assert outcome.counts == {"misses": 1, "rejected": 1, "errors": 1} and "is larger than" in outcome.reason
    with server.entries()[0].open("r+b") as entry:
        entry.truncate(1 << 40)
    assert "is larger than 1.0 MiB" in runner(server.url(), "--remote-max-size=1M").reason


def test_libcurl_is_loaded_only_for_a_request(server, runner, monkeypatch):
    linked = run_program("ldd", NPUC, *(BUILD / "lib").glob("*.so")).stdout
    assert "libc.so" in linked and "curl" not in linked
    monkeypatch.setenv("LD_DEBUG", "libs")
    assert "libcurl.so" in runner(server.url(), cache="a").printed
    assert "libcurl.so" not in runner(server.url(), cache="a").printed


@pytest.mark.release_only
def test_the_numbers_are_those_of_libcurls_header():
    names = re.findall(r"NPUC_(CURL\w+) =", (ROOT / "cache" / "curl.h").read_text())
    checks = "".join(f'_Static_assert((long)NPUC_{name} == (long){name}, "{name}");\n' for name in names)
    source = f'#include <curl/curl.h>\n#include "cache/curl.h"\n{checks}'
    assert len(names) > 20
    run_program("clang-19", "-fsyntax-only", "-I", ROOT, "-I", ROOT / "include", "-xc", "-", input=source)


@pytest.mark.release_only
def test_python(server, models, tmp_path):
    options = {"target": "imx93", "remote_cache": server.url(tls=True), "remote_ca_file": server.ca_file}
    reports = [api.compile(models / "m0.onnx", cache_dir=tmp_path / name, **options).report for name in "ab"]
    assert [report["cache"]["status"] for report in reports] == ["miss", "remote-hit"]
    with pytest.warns(api.CompileWarning, match="answered 500"):
        api.compile(models / "m0.onnx", target="imx93", remote_cache=server.url("broken"), remote_timeout=9)


@pytest.mark.release_only
def test_the_provider_takes_any_variant_that_runs_here(server, tmp_path, monkeypatch):
    case = provider.convolution(tmp_path / "m.onnx")
    npuc("compile", case.path, "--target=imx93", "--cpu=x86-64", "--remote-cache", server.url())
    monkeypatch.setenv("NPUC_CODEGEN", str(tmp_path / "absent"))
    options = {"cache_dir": tmp_path / "board", "cache_key": "k", "remote_read_only": True}
    session = provider.open_session(case.path, remote_cache=server.url(), require_cache_hit=True, **options)
    assert provider.report(tmp_path / "board" / "k")["cache"]["status"] == "remote-hit"
    case.check(session)
