"""Telling from a frame who made a call, and so how much of the answer it can use."""

import sys
import sysconfig
from types import FrameType

_TYPE_TESTS = (
    "exists lexists isfile isdir islink is_file is_dir is_symlink resolve realpath _joinrealpath "
    "walk _walk iterdir _iterdir scandir _scandir"  # These list a folder, and hand on no entry's times.
).split()
_STDLIB = sysconfig.get_path("stdlib") + "/"


def is_stdlib(path: str) -> bool:
    return path.startswith(_STDLIB) and "-packages/" not in path


def is_inspection(frame: FrameType) -> bool:
    """The standard library and this package ask for a frame only to learn a module's name."""
    module = frame.f_globals.get("__name__", "").partition(".")[0]
    return module == "inspect" or not (module == "harness" or module in sys.stdlib_module_names)


def wants_only_the_type() -> bool:
    """Otherwise `Path(__file__).resolve()` or a glob would make a family depend on those files' times."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not _is_ours(frame) and (name := stdlib_function(frame)) not in ("stat", "lstat"):
            return name in _TYPE_TESTS
        frame = frame.f_back
    return False


def _is_ours(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == __package__


def stdlib_function(frame: FrameType) -> str:
    code = frame.f_code  # Once, as it raises an audit event.
    return code.co_name if code.co_filename.startswith("<frozen ") or is_stdlib(code.co_filename) else ""
