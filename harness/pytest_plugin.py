"""`pytest --golden`: the gate as one test per family. Without the option it imports nothing."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--golden", action="store_true", help="Run the golden gate, as one test per family.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("golden"):
        from harness.cli.pytest_gate import Gate

        config.pluginmanager.register(Gate(), "golden-gate")
