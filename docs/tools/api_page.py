"""The page of public Python names. Griffe reads them from the source, so neither mjlab nor torch need be installed."""

from collections.abc import Iterator
from pathlib import Path

import griffe
from prose import fenced, inline, paragraphs, table

_INTRODUCTION = """# Python API

The public names, with their signatures. This page is generated from the docstrings. For worked examples, see
[`Pipeline`](../how-to/pipeline.md), [closed-loop runs](../how-to/closed-loop.md),
[the Warp library](../how-to/library.md), [your own parts](../how-to/custom-parts.md) and
[training](../how-to/training.md)."""
_WIDTH = 100

SECTIONS = {
    "Stepping a parameter file": "Pipeline TickInputs TickOutputs Summary Status Limit Cutoff",
    "Runs and sweeps": "run RunResult sweep SweepResult",
    "Controllers": "RobotInfo RobotState Targets",
    "Errors": "UserError ConfigError",
    "The Warp library": "Builder Model Actuator ImplicitOptions JointSpaceResponse",
    "Writing a part": "Part Parameter Law Field InputProcessorBase DriveBase DriveOutputSpace ClampingBase MotorBase "
    "FrictionBase GuardBase BatteryBase",
    "Built-in parts": "actuator_sim.actuators",
    "Training in mjlab": "actuator_sim.mjlab",
}
"""The names under each heading. A package stands for all that it exports and that is not listed yet."""
INTRODUCED_BY = {"The Warp library": "actuator_sim.actuators", "Training in mjlab": "actuator_sim.mjlab"}
"""The modules whose docstrings open a section."""
PACKAGES = ("actuator_sim", "actuator_sim.actuators", "actuator_sim.mjlab")
"""Every name in their ``__all__`` must be on the page."""
HOMES = {
    "actuator_sim.actuators.part": "Part",
    "actuator_sim.flags": "Status Limit Cutoff",
    "actuator_sim.pipeline.buffers": "TickInputs TickOutputs",
    "actuator_sim.pipeline.summary": "Summary",
    "actuator_sim.plant.closed_loop.single_run": "RunResult",
    "actuator_sim.plant.controller": "RobotInfo RobotState",
    "actuator_sim.plant.sweeps.sweep": "SweepResult",
}
"""Where the names are that a user meets without importing them."""
INTERNAL = {
    "Pipeline": "__init__ program restart_control reset_custom_state apply write_gain restore_gain engagement change "
    "taping play",
    "Actuator": "steps bind",
    "Model": "__init__",
    "PipelineActuator": "*",
    "Summary": "__init__ figures warnings",
    "ImplicitOptions": "PARAMETERS checked",
    "ClampingBase": "bound_to stages_alone",
    "MotorBase": "supply_stage resting_circuit checked_stages",
    "BatteryBase": "is_fused joins_same_tick step_takes_dt step_by source_steps advance_steps report_steps "
    "same_tick_steps begin_step end_step",
}
"""Members that only the package, or mjlab, calls."""


def page(root: Path) -> str:
    loader = griffe.GriffeLoader(search_paths=[root], allow_inspection=False)
    loader.load("actuator_sim")
    modules = loader.modules_collection
    homes = {name: module for module, names in HOMES.items() for name in names.split()}
    homes |= {str(name): package for package in PACKAGES for name in modules[package].exports}
    contents = "\n".join(f"- [{title}](#{title.lower().replace(' ', '-')})" for title in SECTIONS)
    blocks = [_INTRODUCTION, contents]
    for title, listed in SECTIONS.items():
        blocks.append(f"## {title}")
        if title in INTRODUCED_BY:
            blocks += paragraphs(_text(modules[INTRODUCED_BY[title]]))
        exported = {name: modules[listed][name] for name in homes if homes[name] == listed}
        for name in sorted(exported, key=lambda name: _place(exported[name].final_target)) or listed.split():
            home = homes.pop(name)
            found = modules[home][name]
            found = found.final_target if found.is_alias else found
            blocks += [f"### {name}", f"In `{home}`.{_bases(found)}"]
            blocks += _class(found, brief=title == "Built-in parts") if found.is_class else _function(found, name)
    if homes:
        raise ValueError(f"give {', '.join(homes)} a place in SECTIONS of {__file__}")
    return "\n\n".join(blocks) + "\n"


def _place(found: griffe.Object) -> tuple[str, int]:
    """Keep the source's order, since a docstring may build on the one before it."""
    return found.module.path, found.lineno or 0


def _text(found: griffe.Object) -> str:
    return found.docstring.value if found.docstring else ""


def _bases(found: griffe.Object) -> str:
    listed = " ".join(SECTIONS.values()).split()
    bases = [base.name for base in found.mro() if base.name in listed] if isinstance(found, griffe.Class) else []
    return f" A kind of [`{bases[0]}`](#{bases[0].lower()})." if bases else ""


def _function(function: griffe.Function, name: str) -> list[str]:
    return [fenced(_signature(function, name), "python"), *paragraphs(_text(function))]


def _class(kind: griffe.Class, brief: bool = False) -> Iterator[str]:
    """With ``brief``, leave out the members, which the class's base explains."""
    hidden = INTERNAL.get(kind.name, "").split()
    members = [] if "*" in hidden else [one for name, one in kind.members.items() if name not in hidden]
    is_record = "dataclass" in kind.labels or not any(one.is_function for one in kind.members.values())
    for one in members:
        if isinstance(one, griffe.Function) and one.name == "__init__" and not is_record:
            yield fenced(_signature(one, kind.name), "python")
    yield from paragraphs(_text(kind))
    public = [one for one in members if isinstance(one, griffe.Object) and not one.name.startswith("_") and not brief]
    attributes = [one for one in public if isinstance(one, griffe.Attribute) and (one.docstring or is_record)]
    listing = [one for one in attributes if "\n- " in _text(one)]  # which no table's cell can hold
    attributes = [one for one in attributes if one not in listing]
    if attributes and not any(one.docstring for one in attributes):
        yield f"Attributes: {', '.join(_declaration(one, is_record) for one in attributes)}."
    elif attributes:
        yield table(
            ("Attribute", "Meaning"), [(_declaration(one, is_record), inline(_text(one))) for one in attributes]
        )
    for one in public:
        name = f"{kind.path.removeprefix(kind.module.path)[1:]}.{one.name}"
        if isinstance(one, griffe.Function) and one.docstring:
            yield from (f"#### {name}", *_function(one, one.name))
        elif one in listing:
            yield from (f"#### {name}", *paragraphs(_text(one)))
        elif isinstance(one, griffe.Class) and one.members:
            yield from (f"#### {name}", *_class(one))


def _declaration(attribute: griffe.Attribute, with_value: bool) -> str:
    has_value = with_value and attribute.value is not None and not isinstance(attribute.value, griffe.ExprCall)
    return f"`{attribute.name} = {attribute.value}`" if has_value else f"`{attribute.name}`"


def _signature(function: griffe.Function, name: str) -> str:
    words: list[str] = []
    for one in function.parameters:
        if one.name in ("self", "cls"):
            continue
        if one.kind is griffe.ParameterKind.keyword_only and not any(word.startswith("*") for word in words):
            words.append("*")
        stars = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}
        word = f"{one.name}: {one.annotation}" if one.annotation else one.name
        if one.kind in stars:
            words.append(stars[one.kind] + word)
        else:
            words.append(word if one.default is None else f"{word} = {one.default}")
    returns = "" if function.name == "__init__" or function.returns is None else f" -> {function.returns}"
    if function.labels & {"classmethod", "staticmethod"} and function.parent:
        name = f"{function.parent.name}.{name}"
    line = f"{name}({', '.join(words)}){returns}"
    return line if len(line) <= _WIDTH else "\n".join([f"{name}(", *(f"    {word}," for word in words), f"){returns}"])
