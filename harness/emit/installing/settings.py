"""The environment variables for uv. It does not read pip's settings, which many machines have instead."""

import configparser
import os
import re
from collections.abc import Container
from pathlib import Path

from harness.errors import GoldenError

# Installing may run a package's code, so it gets what downloads and builds need, and no other secret.
_NEEDED = re.compile(
    r"PATH|HOME|TMPDIR|NETRC|CC|CXX|SSH_AUTH_SOCK|(UV|XDG|SSL|GIT_SSL)_\w+|(?i:(https?|all|no)_proxy)"
)
_FROM_PIP = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "constraint": "UV_CONSTRAINT",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def uv_variables(also: Container[str]) -> dict[str, str]:
    """A variable that is set already wins over pip's setting."""
    pip, found = _pip_settings(), {}
    for key, name in _FROM_PIP.items():
        # pip skips a folder that does not exist, where uv would fail.
        if values := [each for each in pip.get(key, "").split() if not _is_missing(each)]:
            found[name] = ("," if key == "find-links" else " ").join(values)
    if "UV_EXTRA_INDEX_URL" in found:  # As pip does, look in the next index for a version that one lacks.
        found["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        found["UV_OFFLINE"] = "1"
    # A requirements file may name variables, which `pass_env` lets through.
    return found | {
        name: value for name, value in os.environ.items() if _NEEDED.fullmatch(name) or name in also
    }


def _pip_settings() -> dict[str, str]:
    """From pip's files for the machine and the user, and then from its variables."""
    shared = [*os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)]
    own = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    folders = [*(f"{each}/pip" for each in shared), "/etc", "~/.pip", "~/Library/Application Support/pip"]
    files = [Path(folder, "pip.conf").expanduser() for folder in (*folders, f"{own}/pip")]
    named = os.environ.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser()
    try:
        parser.read([] if named == os.devnull else [*files, named], "utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        # The error's text may quote a line with a password.
        file = getattr(error, "source", "a pip.conf")
        raise GoldenError(f"{file} cannot be read as pip's settings. Fix it.") from None
    settings = [item for each in ("global", "install") if each in parser for item in parser.items(each)]
    settings += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-"): value for key, value in settings}


def _is_missing(place: str) -> bool:
    path = place.removeprefix("file://")
    return path.startswith("/") and not Path(path).exists()
