"""Writes verdicts as JUnit XML, which CI servers show as tests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from actuator_sim.plant.closed_loop.text import failure_text, verdict_text
from actuator_sim.report.output import printable

_CHECKS = {
    "no pack cuts off": ("cutoff",),
    "no driver trips": ("trip",),
    "the robot stays upright": ("fall",),
    "the controller and the simulation run to the end": ("controller", "diverged", "stopped"),
}


class Case(NamedTuple):
    """One test. It has failed if it has a ``failure``, and else was left open if it has a reason to be ``skipped``."""

    name: str
    failure: str = ""
    skipped: str = ""


def run_cases(results: Mapping[str, Any]) -> Iterator[Case]:
    """Yield a case for each condition of one run."""
    for name, kinds in _CHECKS.items():
        if "fall" not in kinds or results["distance"] is not None:
            yield Case(name, "; ".join(failure_text(one) for one in results["failures"] if one["kind"] in kinds))
    for one in results["requirements"]:
        value = "not known" if one["value"] is None else f"{one['value']:.6g}"
        broken = f"{one['requirement']} does not hold: it is {value}" + f" for {one['of']}" * bool(one["of"])
        early = "the run ended early" * (one["holds"] is None)
        yield Case(one["requirement"], broken * (one["holds"] is False), early)


def whole_case(name: str, results: Mapping[str, Any]) -> Case:
    """Return one case for a whole run, such as a variant of a sweep."""
    return Case(name, "" if results["passed"] else verdict_text(results))


def write_junit(path: Path, title: str, cases: Iterable[Case], output: str = "") -> None:
    """Write a new file with one suite. ``output`` is shown beside it."""
    suites = ElementTree.Element("testsuites")
    suite, every = ElementTree.SubElement(suites, "testsuite", name=printable(title)), list(cases)
    for case in every:
        element = ElementTree.SubElement(suite, "testcase", classname="actuator_sim", name=printable(case.name))
        if case.failure:
            text = _lines(case.failure)
            ElementTree.SubElement(element, "failure", message=text.partition("\n")[0]).text = text
        elif case.skipped:
            ElementTree.SubElement(element, "skipped", message=case.skipped)
    ElementTree.SubElement(suite, "system-out").text = _lines(output)
    counts = {"tests": len(every), "failures": len(suite.findall("*/failure")), "errors": 0}
    suites.attrib |= {key: str(count) for key, count in counts.items()}
    suite.attrib |= {**suites.attrib, "skipped": str(len(suite.findall("*/skipped")))}
    ElementTree.indent(suites)
    with path.open("xb") as file:
        ElementTree.ElementTree(suites).write(file, encoding="utf-8", xml_declaration=True)


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.splitlines()))
