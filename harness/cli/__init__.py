"""The commands. Each module imports its machinery lazily, so that start-up stays short."""

import atexit
import gc
import importlib
import pkgutil
import sys
from collections.abc import Callable

lazy import typer

from harness.cli import commands, frame, plain
from harness.cli.frame import run
lazy from harness.cli import checking, showing_kept
lazy from harness.cli.hashing import print_digests


def _app(*functions: Callable[..., None], help: str | None = None) -> typer.Typer:
    app = typer.Typer(
        help=help, no_args_is_help=bool(help), rich_markup_mode=None, pretty_exceptions_enable=False
    )
    for command in functions:
        if isinstance(command, typer.Typer):
            app.add_typer(command)
        else:
            app.command(command.__name__.rstrip("_"))(command)
    return app


def _collect_seldom() -> None:
    # Modules, pins and outcomes live until the end, so the garbage collector would find little.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # This spares the collection at exit too.


def check_golden() -> None:
    _collect_seldom()
    if (options := plain.options(sys.argv[1:])) is not None:
        run(lambda: sys.exit(checking.check(**options)))
    from harness.cli.check import check  # At the top, the submodule of that name would replace it.

    run(_app(check))


def rebless() -> None:
    _collect_seldom()
    from harness.cli.bless import rebless

    run(_app(rebless))


def golden() -> None:
    _collect_seldom()
    if files := plain.files_to_hash(sys.argv[1:]):
        run(lambda: print_digests(files))
    if target := plain.target_to_show(sys.argv[1:]):
        run(lambda: showing_kept.show(frame.project(), target))
    run(golden_app())


def golden_app() -> typer.Typer:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}.")]
    found = [command for name in names for command in importlib.import_module(name).COMMANDS]
    found.sort(key=lambda command: getattr(command, "__name__", ""))
    return _app(
        *found, help="Look into artifacts, pins and drift. The gate is `check-golden`; `rebless` re-pins."
    )
