"""One factor at a time: the baseline, then each factor moved while the others stay."""

from doe_ml.designs.design import Design, check_size, counted, crossed, listed
from doe_ml.designs.families.factorial import DEFAULT_LEVELS
from doe_ml.study.levels import Level, Settings, identity, spell, spell_settings
from doe_ml.study.space import Factor, Space
from doe_ml.study.study import Study


def ofat(study: Study) -> Design:
    space, baseline = study.space.choices, study.baseline
    start = _completed(space, {}, baseline)
    if not space.contains(start):
        raise study.error(
            "baseline",
            f"one factor at a time would start from {spell_settings(start)}, which breaks a "
            "constraint. Give every factor a legal value under `baseline`.",
        )
    points = {identity(start): start}
    for factor in space.factors:
        branch = _branch(space, factor, baseline)
        grid = factor.domain.grid(study.design.levels or DEFAULT_LEVELS)
        check_size(study, len(grid))
        for level in [_resting(factor, baseline), *map(factor.domain.level, grid.tolist())]:
            point = _completed(space, {**branch, factor.name: level}, baseline)
            points.setdefault(identity(point), point)
    legal = list(points.values())
    for rule in space.constraints:
        legal = [point for point, fine in zip(legal, rule.allows(legal), strict=True) if fine]

    reason = "The baseline, then one factor moved at a time."
    if guessed := [f"{name}={spell(start[name])}" for name in start if name not in baseline]:
        reason += f" Where the baseline is silent, it starts from {listed(guessed)}."
    if len(legal) < len(points):
        reason += f" The constraints rule out {counted(len(points) - len(legal), 'move')}."
    return crossed(study, "ofat", legal, reason)


def _resting(factor: Factor, baseline: Settings) -> Level:
    """The baseline's level; failing that, the middle of a number or the first of a list."""
    if factor.name in baseline and factor.domain.holds(baseline[factor.name]):
        return baseline[factor.name]
    return factor.domain.level(0.0)


def _completed(space: Space, moved: Settings, baseline: Settings) -> Settings:
    """The point with these settings, and every other factor that exists there at rest."""
    point: dict[str, Level] = {}
    for factor in space.factors:
        if all(condition.met(point) for condition in factor.when):
            held = factor.name in moved and factor.domain.holds(moved[factor.name])
            point[factor.name] = moved[factor.name] if held else _resting(factor, baseline)
    return point


def _branch(space: Space, factor: Factor, baseline: Settings) -> Settings:
    """The levels of its ancestors at which a factor exists, as near the baseline as can be."""
    allowed: dict[str, dict[str, Level]] = {}
    pending = list(factor.when)
    while pending:
        condition = pending.pop()
        levels = {identity(level): level for level in condition.levels}
        if condition.parent not in allowed:
            pending += space.factors[space.columns(condition.parent)[0]].when
        earlier = allowed.get(condition.parent, levels)
        allowed[condition.parent] = {key: levels[key] for key in levels if key in earlier}
    branch = {}
    for name, levels in allowed.items():
        resting = _resting(space.factors[space.columns(name)[0]], baseline)
        branch[name] = levels.get(identity(resting), next(iter(levels.values()), resting))
    return branch
