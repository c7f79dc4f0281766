"""Every case of a project: each family on each arch and flavor, by construction."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

from harness import ids
from harness.emit.protocol import Catalog, Description, Output, Task
from harness.errors import GoldenError
from harness.functions import FINGERPRINT
from harness.outcomes import Content
from harness.project.declare import MAX_CASES
from harness.wording import listed


@dataclass(frozen=True)
class Plan:
    families: Mapping[str, Description]
    tasks: Mapping[str, Task]  # By output id, so the outputs of a case share their task.
    catalogs: Mapping[str, Catalog]

    def output(self, output_id: str) -> Output:
        return self.families[ids.family_of(output_id)].outputs[output_id.partition("#")[2]]

    @property
    def rules(self) -> dict[str, Mapping[str, str]]:
        return {name: family.rules for name, family in self.families.items()}

    def axes(self, output_id: str) -> tuple[str, str]:
        """The arch and the flavor that the output is compiled and run for."""
        return ids.axes_of(output_id, self.families[ids.family_of(output_id)].rules)

    def select(self, selected: Container[str], pinned: Mapping[str, Content] | None = None) -> list[Task]:
        tasks = {task.id: task for output, task in self.tasks.items() if output in selected}
        if not pinned:
            return list(tasks.values())
        return [
            Task(t.id, t.family, t.arch, t.flavor, t.label, self._pinned(t, pinned)) for t in tasks.values()
        ]

    def _pinned(self, task: Task, pinned: Mapping[str, Content]) -> dict[str, Content]:
        outputs = self.families[task.family].outputs
        return {name: digests for name in outputs if (digests := pinned.get(ids.output_id(task.id, name)))}


def plan(catalogs: Mapping[str, Catalog]) -> Plan:
    first, reference = next(iter(catalogs.items()))
    # Without its files, a family's kind is unknown, so it cannot be compared with another flavor's.
    unbuilt = {n: f.unbuilt for each in catalogs.values() for n, f in each.families.items() if f.unbuilt}
    for flavor, catalog in catalogs.items():
        for name in sorted({*reference.families, *catalog.families}):
            one, other = reference.families.get(name), catalog.families.get(name)
            if not (one and other and (name in unbuilt or _declaration(one) == _declaration(other))):
                raise GoldenError(
                    f"the family {name!r} is not declared alike under the flavors {first} and {flavor}. "
                    "Declare it once for all, and use `unsupported` where it cannot run."
                )

    families = {name: _for_all_flavors(name, catalogs) for name in reference.families}
    families |= {name: replace(families[name], unbuilt=why) for name, why in unbuilt.items()}
    tasks: dict[str, Task] = {}
    unpinned: dict[str, Content] = {}
    for name, family in sorted(reference.families.items()):
        _check_outputs(family, catalogs)
        own_archs = _own_archs(families[name])
        for flavor in catalogs if "flavor" in family.axes else [ids.NO_AXIS]:
            catalog = catalogs.get(flavor, reference)
            archs = catalog.archs if "arch" in family.axes else (ids.NO_AXIS,)
            labels = {arch: catalog.families[name].labels_on(arch, flavor) for arch in archs}
            if len(tasks) + sum(map(len, labels.values())) * len(family.outputs) > MAX_CASES:
                raise GoldenError(
                    f"with {name!r} the project has more than the limit of {MAX_CASES:,} cases. "
                    "List the parameters that matter, or split the project."
                )
            for arch in archs:
                outputs = family.outputs_on(arch)
                prefix = ids.case_id(name, arch, flavor, "")
                for label in labels[arch]:
                    own = own_archs.get(ids.ARCH_RULE + label, arch) if own_archs else arch
                    task = Task(prefix + label, name, own, flavor, label, unpinned)
                    for output in outputs:
                        tasks[ids.output_id(task.id, output)] = task
    return Plan(families, tasks, catalogs)


def _check_outputs(family: Description, catalogs: Mapping[str, Catalog]) -> None:
    """A typo in `output_archs` must not take an output or an arch out of the gate."""
    archs = sorted(
        {a for each in catalogs.values() for a in each.archs} if "arch" in family.axes else {ids.NO_AXIS}
    )
    for name, output in family.outputs.items():
        if not any(map(output.is_on, archs)):
            raise GoldenError(
                f"the output {name!r} of {family.name} is for {listed(output.archs)}, and its archs are "
                f"{listed(archs, 12)}. Fix `output_archs`, or remove the output."
            )
    if bare := [arch for arch in archs if not family.outputs_on(arch)]:
        raise GoldenError(
            f"{family.name} has no output on {listed(bare)}. Add one in `output_archs`. "
            "If the family cannot run there, list the arch in `unsupported` as well."
        )


def _declaration(family: Description) -> object:
    rules = family.rules.keys() - _own_archs(family).keys()  # A flavor may have cases that another lacks.
    return family.axes, family.outputs, {name: FINGERPRINT.sub("", family.rules[name]) for name in rules}


def _own_archs(family: Description) -> dict[str, str]:
    return {name: arch for name, arch in family.rules.items() if name.startswith(ids.ARCH_RULE)}


def _for_all_flavors(name: str, catalogs: Mapping[str, Catalog]) -> Description:
    """A function's globals may differ by flavor, as a compiler's version does. Each variant is pinned."""
    described = [catalog.families[name] for catalog in catalogs.values()]
    first, *others = [each for each in described if not each.unbuilt] or described
    if all(other.rules == first.rules for other in others):
        return first
    variants: dict[str, set[str]] = {}
    for each in (first, *others):
        for rule, value in each.rules.items():
            variants.setdefault(rule, set()).add(value)
    for rule, values in variants.items():
        if rule.startswith(ids.ARCH_RULE) and len(values) > 1:
            raise GoldenError(
                f"{rule.removeprefix(ids.ARCH_RULE)} of {name} has the archs {listed(sorted(values))}, "
                "depending on the flavor. Give it one arch in all flavors."
            )
    return replace(first, rules={rule: ", ".join(sorted(values)) for rule, values in variants.items()})
