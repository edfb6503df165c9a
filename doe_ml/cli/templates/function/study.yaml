# Which settings of a Python function matter, and which values are best?
# `doe plan` shows the trials, and `doe run` runs them.

runner:
  type: function
  target: example_function.py:train    # your FILE.py:NAME, or package.module:NAME

minimize: loss              # a key of what the function returns; or `maximize: accuracy`

factors:                    # each is passed as the keyword argument of its name
  lr: {low: 1e-3, high: 1, log: true}    # a range takes any value between its ends
  optimizer: [sgd, momentum]             # a list takes only these levels
  beta: {low: 0.5, high: 0.95, when: {optimizer: momentum}}    # not passed elsewhere

fixed: {epochs: 20}         # passed to every trial
baseline: {lr: 0.01, optimizer: sgd}    # today's settings, to compare against
design: factorial           # every combination; leave it out to have a design chosen for the budget
replicates: 3               # seeds for each design point, the same ones at every point
budget: 100                 # the most trials, all stages together
timeout: 60                 # seconds for one trial
