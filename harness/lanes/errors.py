"""Why a kernel could not be run."""

from harness.errors import GoldenError


class CannotRun(GoldenError):
    """The message gives the reason and the next step."""


class NotModelled(CannotRun):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} is not modelled. Test this on a GPU, or add it to the emulator.")
        self.what = what


class OverBudget(CannotRun):
    def __init__(self, what: str) -> None:
        super().__init__(f"the budget is spent: {what}. Declare a smaller launch, or test this on a GPU.")
