"""The tests' stand-ins for the parties that the service calls, on loopback."""

import runpy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path

from service_inputs import Suite
from workload import Folder

from harness.gate.review.api_models import ForkUpload, Origin

REPOSITORY = "acme/compiler"
_TESTS = Path(__file__).parents[1] / "tests/service"


@contextmanager
def provider() -> Iterator[dict[str, str]]:
    """OpenID Connect. Gives the variables that choose it."""
    handler = runpy.run_path(str(_TESTS / "test_signing_in.py"))["Provider"]
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        vars(server).update(url=url, email="reviewer@example.com", verified=True, claims={})
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"GOLDEN_OIDC_ISSUER": url, "GOLDEN_CLIENT_ID": "id", "GOLDEN_CLIENT_SECRET": "secret"}
        server.shutdown()


@dataclass(frozen=True)
class GitHub:
    variables: dict[str, str]
    fork_run: ForkUpload


@contextmanager
def github(suite: Suite, folder: Folder) -> Iterator[GitHub]:
    """It has the suite's pins, and a fork's pull request that leaves them alone."""
    folder.write("golden.toml", "")
    for family, text in suite.pin_files.items():
        folder.write(f"goldens/{family}.pins", text)
    base = commit(folder)
    folder.run("git", "checkout", "-q", "-b", "topic")
    folder.write("README", "")
    head, stand_in = commit(folder), runpy.run_path(str(_TESTS / "github/stand_in.py"))
    origin = Origin(head=head, checked_out=head, base=base, pull_request=1)
    job = {"head": head, "head_repository": "fork/compiler", "head_branch": "topic"}
    with stand_in["StandIn"](folder.root) as server:
        repository = stand_in["REPOSITORY"]
        fork = repository | {"full_name": job["head_repository"]}
        server.pulls[1] = {
            "number": 1,
            "user": None,
            "head": {"sha": head, "ref": "topic", "label": "fork:topic", "repo": fork},
            "base": {"sha": base, "ref": "main", "repo": repository},
        }
        yield GitHub(
            {"GOLDEN_GITHUB_TOKEN": stand_in["TOKEN"], "GOLDEN_GITHUB_API": server.url},
            ForkUpload(**job, ci_url=server.url, pipeline=1, run=suite.run(origin, {})),
        )


def commit(folder: Folder) -> str:
    """Of all that is in the folder, which becomes a repository if it is none."""
    if not (folder.root / ".git").exists():
        folder.run("git", "init", "-q", "-b", "main")
        folder.run("git", "config", "user.name", "Author")
        folder.run("git", "config", "user.email", "author@example.com")
    folder.run("git", "add", "-A")
    folder.run("git", "commit", "-q", "-m", "Benchmark")
    return folder.run("git", "rev-parse", "HEAD").out.strip()
