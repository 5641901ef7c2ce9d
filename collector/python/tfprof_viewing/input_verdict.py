"""Corrects the one sentence of XProf's input analyzer that no file can steer.

XProf suspects the input from 5% of a step on, and whenever a GPU is idle for 3% of it.
"""

from __future__ import annotations

from typing import Any


def correct(tables: list[Any], summary: dict[str, Any]) -> None:
    """Changes the analyzer's tables where they blame the input, and the run's findings do not."""
    analysis = summary.get("analysis") or {}
    if not analysis.get("step_seconds") or not analysis.get("breakdown"):
        return
    if any(finding.get("phase") == "input" for finding in summary.get("findings", [])):
        return
    if any(check.get("kind") == "input_bound" for check in summary.get("unchecked", [])):
        return
    share = analysis["breakdown"].get("input_seconds", 0) / analysis["step_seconds"]
    conclusion = (
        "tfprof found that your program is NOT input-bound: "
        f"it waits for input for {share:.1%} of a step."
    )
    for table in tables:
        texts = table.get("p", {})
        if any(word in texts.get("input_conclusion", "") for word in ("POTENTIALLY", "MODERATELY")):
            texts["input_conclusion"] = conclusion
            texts["summary_nextstep"] = "Read tfprof's report of this run."
