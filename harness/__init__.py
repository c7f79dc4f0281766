"""What a family module imports. Only the standard library is behind these names."""

from harness.command import Command
from harness.declare import family
from harness.emitter import Case, Refused
from harness.scrub import Scrub

__all__ = ["Case", "Command", "Refused", "Scrub", "family"]
