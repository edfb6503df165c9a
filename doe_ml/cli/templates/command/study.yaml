# Which options of a training script matter, and which values are best?
# `doe plan` shows the trials, and `doe run` runs them.

runner:
  type: command
  # Any program. {python} is doe's own Python, and {center:flag} gives --center or nothing.
  run: "{python} example_script.py --lr {lr} --epochs {epochs} {center:flag} --seed {seed}"
  # Metrics are read from the output: loss=0.3, loss: 0.3 or a JSON line. For other forms:
  # metrics: {loss: {pattern: 'loss is (\S+)', take: min}}

minimize: loss              # a name that the program prints; or `maximize: accuracy`

factors:                    # each fills the {placeholder} of its name
  lr: {low: 1e-3, high: 0.3, log: true}    # a range takes any value between its ends
  epochs: {low: 5, high: 40, integer: true}
  center: [true, false]                    # a list takes only these levels

baseline: {lr: 0.01, epochs: 10, center: false}    # today's settings, to compare against
replicates: 2               # seeds for each design point, the same ones at every point
budget: 80                  # the most trials, all stages together
timeout: 60                 # seconds for one trial
