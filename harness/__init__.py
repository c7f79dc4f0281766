"""What a family module imports. Only the standard library is behind these names."""

from harness.emitter import Case, Refused
from harness.lanes.launch import Launch
from harness.project.command import Command
from harness.project.declare import family
from harness.project.scrub import Scrub

__all__ = ["Case", "Command", "Launch", "Refused", "Scrub", "family"]
