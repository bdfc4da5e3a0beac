"""Registers the execution provider with ONNX Runtime.

The plugin does the work. What it cannot do from inside is done by wrapping the method that creates sessions:
it is shown a model's bytes, answers to AMD's name, and is found by name on versions that list only their own.
"""

import contextlib
import ctypes
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ._paths import native_file

NAME = "NpucExecutionProvider"
VITIS_AI_NAME = "VitisAIExecutionProvider"

_OPTION_PREFIX = f"ep.{NAME.lower()}."
# Marks session options to which the provider was added, and holds the names of the options that it was given.
_ADDED_KEY = "npuc.added_options"

_lock = threading.Lock()
_names: list[str] = []

_Providers = list[tuple[str, dict[str, str]]]


def library_path() -> str:
    return str(native_file("lib/libonnxruntime_ep_npuc.so"))


def register(vitisai: bool = False) -> None:
    """Lets sessions ask for "NpucExecutionProvider", and with `vitisai` for "VitisAIExecutionProvider" too.

    It may be called again. Sessions that ask for neither are as they were.
    """
    import onnxruntime as ort

    if tuple(int(part) for part in ort.__version__.split(".")[:2]) < (1, 24):
        raise RuntimeError(f"npuc needs ONNX Runtime 1.24 or newer, but this is {ort.__version__}")
    with _lock:
        if not _names:
            if not _devices(ort):
                ort.register_execution_provider_library(NAME, library_path())
            _wrap(ort)
            _wrap_compiler(ort.ModelCompiler)
            _names.append(NAME)
        if vitisai and VITIS_AI_NAME not in _names:
            _names.append(VITIS_AI_NAME)


def _devices(ort: Any) -> list[Any]:
    return [device for device in ort.get_ep_devices() if device.ep_name == NAME]


def _wrap(ort: Any) -> None:
    """The class is changed in place, so that earlier imports of it and `set_providers` are covered."""
    list_providers: Callable[[], list[str]] = ort.get_available_providers
    create = ort.InferenceSession._create_inference_session
    is_found_by_name = NAME in list_providers()

    @functools.wraps(list_providers)
    def get_available_providers() -> list[str]:
        listed = list_providers()
        return [name for name in _names if name not in listed] + listed

    @functools.wraps(create)
    def create_session(session: Any, providers: Any, provider_options: Any, *more: Any, **named: Any) -> None:
        def attempt(providers: Any, provider_options: Any = None) -> None:
            with _lent(session._model_bytes):
                create(session, providers, provider_options, *more, **named)

        asked = _normalize(ort, providers, provider_options)
        name = next((name for name, _ in asked if name in _names), None)
        was_added = _entry(session._sess_options, _ADDED_KEY) is not None
        if name is None:
            attempt(["CPUExecutionProvider"] if was_added and not providers else providers, provider_options)
            return
        # Otherwise a failure would be answered by another try on the CPU.
        session.disable_fallback()
        redirected = _redirect(asked, session._sess_options)
        if was_added or not is_found_by_name or not _succeeds_by_name(attempt, redirected):
            session._sess_options = session._sess_options or ort.SessionOptions()
            _add_by_device(ort, session._sess_options, dict(redirected)[NAME])
            attempt(None)
        session._providers = [name if each == NAME else each for each in session._providers]
        session._provider_options.pop(NAME, None)
        session._provider_options[name] = dict(asked)[name]

    ort.get_available_providers = get_available_providers
    ort.InferenceSession._create_inference_session = create_session


def _wrap_compiler(compiler: Any) -> None:
    """A ModelCompiler gets the bytes when it is made, and creates a session in each `compile_to_` call."""
    create = compiler.__init__

    @functools.wraps(create)
    def remember(
        self: Any, sess_options: Any, input_model_path_or_bytes: Any, *more: Any, **named: Any
    ) -> None:
        model = input_model_path_or_bytes
        create(self, sess_options, model, *more, **named)
        self._npuc_model = model if isinstance(model, bytes) else None

    def lending(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def compile_to(self: Any, *more: Any, **named: Any) -> Any:
            with _lent(getattr(self, "_npuc_model", None)):
                return method(self, *more, **named)

        return compile_to

    compiler.__init__ = remember
    for name in dir(compiler):
        if name.startswith("compile_to_"):
            setattr(compiler, name, lending(getattr(compiler, name)))


def _normalize(ort: Any, providers: Sequence[Any] | None, provider_options: Any) -> _Providers:
    """Empty unless one of our names is asked for, so that other sessions get no warning twice."""
    names = [each[0] if isinstance(each, tuple) and each else each for each in providers or []]
    if not any(name in _names for name in names):
        return []
    normalize = ort.capi.onnxruntime_inference_collection.check_and_normalize_provider_args
    return list(zip(*normalize(providers, provider_options, names), strict=True))


def _redirect(asked: _Providers, session_options: Any) -> _Providers:
    """Gives the plugin's own name to the first of ours, and the session's thread count as a default."""
    redirected: dict[str, dict[str, str]] = {}
    for name, options in asked:
        if name in _names:
            threads = min(session_options.intra_op_num_threads if session_options else 0, 256)
            options = {"threads": str(threads), **options, "vitisai": str(int(name == VITIS_AI_NAME))}
        redirected.setdefault(NAME if name in _names else name, options)
    return list(redirected.items())


def _succeeds_by_name(attempt: Callable[[_Providers], None], providers: _Providers) -> bool:
    """This way leaves the user's session options alone, but custom operators pass in neither direction."""
    try:
        attempt(providers)
    except Exception as error:
        if "is not a registered function/op" in str(error):
            return False
        raise
    return True


def _entry(session_options: Any, key: str) -> str | None:
    with contextlib.suppress(RuntimeError):
        if session_options is not None:
            return str(session_options.get_session_config_entry(key))
    return None


def _add_by_device(ort: Any, session_options: Any, options: dict[str, str]) -> None:
    """The provider can be added to one SessionOptions only once, and never removed. An empty value unsets."""
    earlier = _entry(session_options, _ADDED_KEY)
    if earlier is None:
        session_options.add_provider_for_devices(_devices(ort), {})
    options = dict.fromkeys((earlier or "").splitlines(), "") | options
    entries = {_OPTION_PREFIX + name: value for name, value in options.items()}
    for key, value in {**entries, _ADDED_KEY: "\n".join(options)}.items():
        if _entry(session_options, key) != value:
            session_options.add_session_config_entry(key, value)


@functools.cache
def _lend_function() -> Any:
    lend = ctypes.CDLL(library_path()).npuc_provider_lend_model
    lend.argtypes, lend.restype = [ctypes.c_char_p, ctypes.c_size_t], None
    return lend


@contextlib.contextmanager
def _lent(model: bytes | None) -> Iterator[None]:
    _lend_function()(model, len(model or b""))
    try:
        yield
    finally:
        _lend_function()(None, 0)
