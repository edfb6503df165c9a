"""Which stored results a new run may build on."""

from collections.abc import Mapping, Sequence

from doe_ml.errors import StoreError, listing
from doe_ml.store.provenance import Code, Recorded
from doe_ml.store.writer import Writer
from doe_ml.study.trials import Outcome, Trial


def to_run_again(
    store: Writer,
    code: Code,
    trials: Sequence[Trial],
    outcomes: Mapping[str, Outcome],
    retry_failed: bool,
    keep_results: bool,
) -> set[str]:
    """Find the trials whose results no longer count. Raises if changed code would mix in."""
    last = store.last_run()
    changed = code.resume(Recorded(last.code) if last else Recorded())
    if last is None:
        return set()
    failed = {trial for trial, outcome in outcomes.items() if outcome.status != "done"}
    # A result that only lacks today's objective is good again once a misspelling is mended.
    worthless = failed - store.ever_done() if failed else failed
    if changed:
        if (good := len(outcomes) - len(worthless)) == 0:
            return worthless
        if not keep_results:
            raise StoreError(
                f"{listing(changed)} changed since {good:,} of this study's trials finished, so "
                "new results may not compare with theirs.\n"
                "  --keep-results  goes on with them, if the change cannot alter a result\n"
                f"  --restart       sets them aside in {store.layout.earlier} and starts again"
            )
    own = {trial.id for trial in trials}
    if retry_failed:
        return failed & own
    return worthless & own if last.ending == "failing" else set()
