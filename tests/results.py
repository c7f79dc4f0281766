"""Results made by hand, for the tests of views."""

from harness.causes.evidence.tally import assessed
from harness.causes.explanation import Explanation
from harness.gate.result import Result
from harness.gate.review.api_models import RunDetail
from harness.pins.verdict import Verdict


def result_of(cases, causes=(), reach="1 case", evidence=None, link=None):
    """With a `link`, the run awaits review there."""
    reaches = {each.id: reach for each in causes}
    explanation = Explanation(Verdict(cases), list(causes), reach=reaches, evidence=evidence or {})
    counts = {"changes": 1, "pending": 1, "rejected": 0}
    review = link and RunDetail.model_construct(
        url=link, verdict="pending", causes=[], rejections=[], **counts
    )
    return Result(assessed(explanation), review=review)
