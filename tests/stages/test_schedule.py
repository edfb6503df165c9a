import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doe_ml.results.rounds import decode_round, encode_round
from doe_ml.stages.schedule import Schedule
from doe_ml.study.file.load import load_study
from doe_ml.study.trials import Outcome, PastTrial

UNIT = {"low": 0, "high": 1}
STUDY = {"factors": {"x": UNIT, "y": UNIT}, "maximize": "score", "budget": 16, "confirm": 3}
STUDY |= {"probe": False}


def hill(trial):
    x, y = trial.settings["x"], trial.settings["y"]
    noise = np.random.default_rng([trial.seed, int(1e6 * abs(x))]).normal(0, 0.01)
    return noise - (x - 0.3) ** 2 - (y - 0.8) ** 2


class Record:
    """What a store keeps. Rounds go through JSON, as they do there."""

    def __init__(self, score=hill):
        self.score, self.rounds, self.outcomes = score, [], {}
        self.ran = []

    def run(self, restarting=False, steps=1000, **changes):
        study = load_study(STUDY | changes)
        self.past = list(self.ran)
        self.schedule = Schedule(study, past=self.past)
        for _ in range(steps):
            if restarting:
                self.schedule = Schedule(study, past=self.past)
            self.step = self.schedule.next(self.rounds, self.outcomes)
            if self.step.issue:
                self.rounds.append(decode_round(*encode_round(self.step.issue)))
            elif not self.step.pending:
                break
            for trial in self.step.pending[:: -1 if restarting else 1]:
                assert trial.id not in self.outcomes
                self.ran.append(PastTrial(trial.id, trial.seed, study.fixed | trial.settings))
                score = self.score(replace(trial, settings=self.ran[-1].settings))
                done = Outcome("done", {"score": score, "other": -score})
                self.outcomes[trial.id] = done if np.isfinite(score) else Outcome("failed")
        self.trials = self.schedule.trials(self.rounds)
        return self

    @property
    def account(self):
        return self.schedule.account(self.rounds)

    @property
    def stages(self):
        return Counter(trial.stage for trial in self.trials)

    @property
    def findings(self):
        return self.schedule.findings(self.rounds, self.outcomes)


def test_a_study_spends_its_budget_on_all_three_stages():
    record = Record().run(baseline={"x": 1 / 3, "y": 0.1}, budget=20)
    assert len(record.trials) == len(record.outcomes) == 20
    assert record.stages["confirm"] == 6 and record.stages["refine"] > record.stages["design"]
    assert record.step.stopped == record.findings.stopped == "budget"
    assert record.findings.best.gain.low > 0
    seeds = {stage: {t.seed for t in record.trials if t.stage == stage} for stage in record.stages}
    assert seeds["design"] == seeds["refine"] and not seeds["design"] & seeds["confirm"]


@pytest.mark.parametrize("probe", [False, True])
@pytest.mark.parametrize("refine", [True, {"batch": 3}, {"method": "quadratic"}])
def test_resuming_and_finishing_order_change_nothing(refine, probe):
    straight, resumed = (Record().run(again, refine=refine, probe=probe) for again in (False, True))
    assert straight.rounds == resumed.rounds
    assert straight.findings.to_dict() == resumed.findings.to_dict()


@pytest.mark.parametrize("confirm", [0, 3])
def test_a_finished_study_stays_finished(confirm):
    record = Record().run(confirm=confirm)
    before = len(record.rounds), len(record.outcomes), record.findings.to_dict()
    record.run(confirm=confirm)
    assert (len(record.rounds), len(record.outcomes), record.findings.to_dict()) == before


def test_a_raised_budget_continues_after_confirmation():
    record = Record().run()
    before = set(record.outcomes)
    assert set(record.run(budget=18).outcomes) == before  # too little to confirm anew
    record.run(budget=25)
    assert before < {trial.id for trial in record.trials} == set(record.outcomes)
    assert record.stages["design"] + record.stages["refine"] == 19
    assert len(record.outcomes) <= 25
    assert record.findings.best.confirmed.seeds == 3
    assert record.findings.trials.used == 22


def test_confirmation_never_feeds_a_choice():
    def lying(trial):
        return 99.0 if trial.stage == "confirm" else hill(trial)

    honest, lied_to = (Record(score).run().run(budget=26) for score in (hill, lying))
    assert [one.points for one in honest.rounds] == [one.points for one in lied_to.rounds]


def test_the_automatic_design_survives_a_raised_budget():
    record = Record().run()
    generous = Schedule(load_study(STUDY | {"budget": 300, "replicates": 2}))
    assert generous.design_round(record.rounds) == record.rounds[0]
    assert generous.design_round([]).points != record.rounds[0].points


def test_refined_points_follow_a_new_replicate():
    record = Record().run(confirm=0)
    before = set(record.outcomes)
    record.run(confirm=0, replicates=2, budget=32)
    assert before < set(record.outcomes) and len(record.outcomes) == 32
    assert set(Counter(str(trial.settings) for trial in record.trials).values()) == {2}


def test_points_outside_an_edited_study_are_not_charged():
    record = Record().run()
    inside = [t.id for t in record.trials if t.stage != "confirm" and t.settings["x"] >= 0.3]
    record.run(factors={"x": {"low": 0.3, "high": 1}, "y": UNIT}, budget=24)
    assert all(trial.settings["x"] >= 0.3 for trial in record.trials)
    assert inside and set(inside) <= {trial.id for trial in record.trials}
    assert 21 <= len(record.trials) <= 24 < len(record.outcomes)


def test_other_fixed_settings_start_afresh():
    record = Record().run()
    before = set(record.outcomes)
    record.run(fixed={"epochs": 2})
    assert len(record.trials) == 16 and not before & {trial.id for trial in record.trials}


def test_a_new_winner_is_not_given_the_old_ones_confirmation():
    record = Record().run()
    old = record.findings.best.settings
    record.run(maximize="other")
    best = record.findings.best
    assert best.settings != old and best.confirmed is None and len(record.outcomes) == 16
    assert any("Raise the budget by 3" in note.text for note in record.findings.warnings)
    assert record.run(maximize="other", budget=19).findings.best.confirmed.seeds == 3


def test_without_refinement_the_best_design_point_is_confirmed():
    record = Record().run(design="factorial", refine=False)
    assert record.stages == {"design": 9, "confirm": 3}
    assert record.findings.best.settings == {"x": 0.5, "y": 1.0}
    assert record.findings.best.confirmed.seeds == 3 and record.step.stopped is None


@pytest.mark.parametrize("steps", [1, 4])
def test_an_unfinished_study_has_findings(steps):
    record = Record().run(steps=steps)
    record.outcomes.popitem()
    assert record.findings.stopped is None
    assert record.findings.best.settings in [trial.settings for trial in record.trials]


def test_a_study_in_which_everything_fails_ends():
    record = Record(lambda trial: np.nan).run(budget=200)
    assert len(record.outcomes) < 40 and "confirm" not in record.stages
    assert record.findings.best.settings == {}


EDITS = st.fixed_dictionaries(
    {"budget": st.integers(14, 24)},
    optional={
        "replicates": st.integers(1, 2),
        "confirm": st.integers(0, 3),
        "baseline": st.just({"x": 0.7, "y": 0.2}),
        "constraints": st.just(["x + y <= 1"]),
        "refine": st.sampled_from([False, {"batch": 4}]),
        "probe": st.none(),
        "maximize": st.just("other"),
    },
)


@settings(max_examples=20)
@given(st.lists(EDITS, min_size=2, max_size=3))
def test_any_series_of_edits_keeps_the_budget_and_ends(edits):
    record = Record()
    for edit in edits:
        record.run(steps=30, **edit)
        ids = [trial.id for trial in record.trials]
        assert len(set(ids)) == len(ids) <= edit["budget"] + record.account.uncharged
        assert set(ids) <= set(record.outcomes)
        assert all(record.schedule.study.space.contains(t.settings) for t in record.trials)
        again = Schedule(record.schedule.study, past=record.past).next(
            record.rounds, record.outcomes
        )
        assert again == record.step and not again.issue


SHAPES = st.sampled_from(
    [
        {"factors": {"x": UNIT}, "fixed": {"y": 0.5}},
        {"factors": {"x": UNIT}, "fixed": {"y": 1.0}},
        {"factors": {"x": UNIT, "y": UNIT}},
        {"factors": {"x": {"low": -1, "high": 2}, "y": UNIT}},
        {"factors": {"x": UNIT, "y": [0.5, 0.8]}},
    ]
)


@settings(max_examples=12)
@given(st.lists(st.tuples(SHAPES, st.integers(14, 22)), min_size=2, max_size=3), st.booleans())
def test_an_edit_keeps_every_search_trial_that_fits(edits, probe):
    record, confirmed, shapes = Record(), set(), []
    for shape, budget in edits:
        record.run(**shape, budget=budget, probe=probe)  # which runs no trial twice
        study, account = record.schedule.study, record.account
        ids = [trial.id for trial in record.trials]
        assert len(set(ids)) == len(ids) <= budget + account.uncharged
        confirmed |= {trial.id for trial in account.confirm + account.superseded}
        fitting = {
            one.id
            for one in record.past
            if study.fixed.items() <= one.settings.items()
            and study.space.contains({name: one.settings[name] for name in study.space.names})
        }
        assert fitting - confirmed <= {trial.id for trial in account.search + account.unfunded}
        assert not confirmed & {trial.id for trial in account.search}
        if study.fixed not in shapes:  # it can still explore, and confirm
            assert account.refine and account.confirm
        shapes.append(study.fixed)
        again = Schedule(study, past=record.ran).next(record.rounds, record.outcomes)
        assert again == record.step and not again.issue


def test_inherited_trials_are_charged_but_leave_a_quarter_of_the_budget():
    def edited(budget):
        return Record().run(factors={"x": UNIT}, fixed={"y": 0.25}).run(budget=budget)

    tight, roomy = edited(16), edited(28)
    assert len(tight.account.inherited) == len(roomy.account.inherited) == 13
    assert (len(tight.account.refine), len(tight.trials)) == (4, 16 + tight.account.uncharged)
    assert (roomy.account.uncharged, len(roomy.trials)) == (0, 28)


def test_a_widened_range_keeps_the_whole_search_on_the_same_budget():
    record = Record().run()
    searched = {trial.id for trial in record.account.search}
    record.run(factors={"x": {"low": 0, "high": 2}, "y": UNIT})
    assert searched < {trial.id for trial in record.account.search}
    assert record.findings.best.confirmed


def test_a_study_that_does_not_refine_is_exactly_its_design():
    record = Record().run(confirm=0).run(design="factorial", refine=False)
    assert record.stages == {"design": 9, "confirm": 3}


def test_a_confirmation_of_a_dropped_baseline_is_still_charged():
    record = Record().run(budget=15, baseline={"x": 0.7, "y": 0.2}).run(budget=14)
    assert len(record.trials) <= 14


def test_planning_does_not_import_the_refinement():
    code = "import sys, doe_ml.stages.schedule; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "pandas", "doe_ml.refine"} & set(loaded)


def test_the_digests_in_stored_rounds_never_change():
    """Never update these: with others, the designs and confirmations in users' stores are lost."""
    factors = {
        "model": ["a", "b"],
        "x": {"low": 1, "high": 100, "log": True, "when": {"model": "a"}},
        "y": [1, 2],
    }
    keys = {"factors": factors, "design": {"type": "factorial", "levels": 2}, "refine": False}
    record = Record(lambda trial: trial.settings["y"] + trial.settings.get("x", 0))
    rounds = record.run(**keys, constraints=["y < 3"]).rounds
    design, confirmation = (json.loads(encode_round(one)[2]) for one in rounds)
    assert design["key"] == "e679efa5561054c92b40"
    assert confirmation["evidence"] == "c0f215f1f919011f67fa"
    assert [*confirmation["choice"]] == [
        "settings", "predicted", "stopped", "rivals", "notes", "meets",
    ]  # fmt: skip
