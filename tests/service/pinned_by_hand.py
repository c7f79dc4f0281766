"""What the gate would upload for a project whose pins are written directly, with no emitter."""

from harness.gate.review.api_models import FORMAT, RunUpload
from harness.gate.review.base import base_at, returns, via
from harness.gate.review.emitted import texts_of
from harness.gate.review.origin import origin
from harness.history.git import Repository
from harness.ids import Selection
from harness.outcomes import Digests, sha256
from harness.pins import file
from harness.pins.changes import proposals
from harness.pins.goldens import Goldens

CASES, OUTPUTS = ("f/-/-/-", "g/-/-/-"), "abcd"
RARE_OUTPUTS = "uvwxyz"  # For chains through outputs that the trunk has never had.
RULES = {"kind": "text", "canonicalizer": "text 1"}


def content(output):
    return Digests(*[sha256(output.encode())] * 2)


def upload_of(project, drift, pipeline):
    """The run and its texts. `drift` has the output of each case that does not emit its pin."""
    repository, pinned = Repository.of(project.root), Goldens(project.goldens).read_all()
    base, rules = base_at(project, repository, "main", pinned), dict.fromkeys(pinned, RULES)
    emitted = {case: content(output) for case, output in drift.items()}
    found = [
        each
        for name, here in pinned.items()
        for each in proposals(
            name,
            base.pinned[name],
            here,
            RULES,
            {c: e for c, e in emitted.items() if c[0] == name},
            Selection(),
        )
    ]
    files = [
        {name: file.render(name, each).encode() for name, each in side.items()}
        for side in (pinned, base.pinned)
    ]
    texts = [*files[0].values(), *files[1].values(), *(output.encode() for output in OUTPUTS + RARE_OUTPUTS)]
    pins, base_pins = ({name: sha256(text) for name, text in side.items()} for side in files)
    outputs = [text.encode() for text in texts_of(emitted)]
    sent = RunUpload(
        format=FORMAT,
        origin=origin(project, base, False).model_copy(update={"pipeline": pipeline}),
        passed=not drift,
        cases=len(CASES),
        rules=rules,
        pins=pins,
        base_pins=base_pins,
        emitted=list(map(sha256, outputs)),
        returns=returns(repository, base.tip, found, rules),
        via=via(base, found, rules),
    )
    return sent, texts + outputs
