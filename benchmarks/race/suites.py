"""The sets of tasks that the race can run on."""

from typing import Any

from generated_tasks import FAMILIES, GeneratedTask
from live_tasks import LIVE
from more_live_tasks import MORE_LIVE
from recorded_tasks import TASKSET, TasksetTask
from surrogate_tasks import Task, instances

STANDARD_SURROGATES = (
    ("lcbench", "167168"), ("lcbench", "189906"), ("lcbench", "7593"),
    ("rbv2_xgboost", "12"), ("rbv2_rpart", "14"),
)  # fmt: skip
FRESH_NUMBERS = (900, 903, 905, 907)  # development used numbers below 100


def standard() -> dict[str, Any]:
    """The ten tasks on which the peers' results were recorded."""
    surrogates = {"/".join(names): Task(*names) for names in STANDARD_SURROGATES}
    return {f"live/{name}": task for name, task in LIVE.items()} | surrogates


def generated() -> dict[str, Any]:
    return {f"{kind}/{n}": GeneratedTask(kind, n) for kind in FAMILIES for n in FRESH_NUMBERS}


def fresh() -> dict[str, Any]:
    """Generated tasks and surrogates that played no part in settling the method."""
    last = [(name, one) for name in ("rbv2_rpart", "rbv2_xgboost") for one in instances(name)[-5:]]
    return generated() | {"/".join(names): Task(*names) for names in last}


def more_live() -> dict[str, Any]:
    return {f"live/{name}": task for name, task in MORE_LIVE.items()}


def plateaus() -> dict[str, Any]:
    """Wide ranges, over most of which nothing is learnt."""
    kinds = ("window", "windows")
    made = {f"{kind}/{n}": GeneratedTask(kind, n) for kind in kinds for n in FRESH_NUMBERS}
    return made | {f"taskset/{name}": TasksetTask(name) for name in TASKSET}


SUITES = {
    "standard": standard, "fresh": fresh, "generated": generated, "more-live": more_live,
    "plateaus": plateaus,
}  # fmt: skip
