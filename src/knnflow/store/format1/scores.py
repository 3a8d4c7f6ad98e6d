"""scores.json in format 1, which judged baselines by accuracy and had one column of subgroups."""

import json
from typing import Any

from knnflow.store.records import Manifest


def upgraded_scores(content: bytes, manifest: Manifest) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(content)
    assessment, settings = record["assessment"], manifest.settings
    for baseline in assessment["baselines"].values():
        baseline["differences"] = {"accuracy": baseline.pop("our_gain")}
    parts = [_part(label, performance) for label, performance in assessment["subgroups"].items()]
    assessment["subgroups"] = {settings["subgroup"]: parts} if parts else {}
    has_threshold = manifest.positive and (len(manifest.classes) == 2 or record["min_sensitivity"])
    return record | {
        "threshold": manifest.decision_threshold if has_threshold else None,
        "target": settings["target"] or manifest.name,
        "threshold_basis": record["min_sensitivity"] and "sensitivity",
    }


def _part(label: str, performance: dict[str, Any]) -> dict[str, Any]:
    positive = performance["classes"].get(performance["positive"])
    events = positive["cases"] if positive else None
    return performance | {"label": label, "rows": performance["cases"], "events": events}
