"""Reads JUnit XML, which most runners can write."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from ship.proof.reports.journal import Entry
from ship.proof.results import Outcome

type Naming = Callable[[Element, Sequence[Element]], str]
"""A test's name, from its element and the suites around it."""


def by_class(test: Element, suites: Sequence[Element]) -> str:
    return "::".join(filter(None, (test.get("classname"), test.get("name"))))


def by_name(test: Element, suites: Sequence[Element]) -> str:
    return test.get("name", "")


def by_suites(test: Element, suites: Sequence[Element]) -> str:
    """For bun, whose outermost suite is the file, and which names a file's own error as a test."""
    names = [element.get("name", "") for element in (*suites[1:], test)]
    return "" if names == ["(unhandled error)"] else " > ".join(names)


def read_junit(path: Path, cwd: Path, naming: Naming = by_class) -> Iterator[Entry]:
    """Streamed, since a report holds the tests' output too. Raises ValueError if it is damaged."""
    suites: list[Element] = []
    try:
        with path.open("rb") as report:
            for event, element in iterparse(report, ("start", "end")):
                if element.tag == "testsuite" and event == "start":
                    suites.append(element)
                elif element.tag == "testsuite":
                    suites.pop()
                elif element.tag == "testcase" and event == "end":
                    files = (each.get("file") for each in (element, *reversed(suites)))
                    file = cwd / next(filter(None, files), "")
                    yield Entry(str(file), naming(element, suites), *_result(element))
                    element.clear()
    except (ParseError, LookupError) as error:
        raise ValueError(error) from None


def _result(test: Element) -> tuple[Outcome, str]:
    for child in test:
        if child.tag in ("failure", "error"):
            return Outcome.FAILED, (child.get("message") or child.text or "")[:2000]
    skipped = test.find("skipped") is not None or test.get("status") in ("notrun", "disabled")
    return Outcome.SKIPPED if skipped else Outcome.PASSED, ""
