# Which settings of a support vector machine matter, and which values are best?
# `doe plan` shows the trials, and `doe run` runs them.

runner:
  type: sklearn
  dataset: breast_cancer    # or digits, iris, wine, diabetes
  # For your own table, write these two lines in place of `dataset`:
  # data: table.csv
  # target: label
  test_fraction: 0.3        # or `folds: 5`
  steps:                    # preprocessing, fitted on the training rows only
    scale: sklearn.preprocessing.StandardScaler
  model: sklearn.svm.SVC    # any estimator, by its import path

maximize: accuracy          # or auc, f1, r2, ...; or `minimize: log_loss`, rmse, ...

factors:                    # each reaches the parameter of its name
  C: {low: 0.01, high: 100, log: true}    # a range takes any value between its ends
  gamma: {low: 1e-4, high: 0.1, log: true}
  shrinking: [true, false]                # a list takes only these levels
  # scale: [true, false]                  # a factor named like a step switches it

baseline: {C: 1, gamma: 0.1, shrinking: true}    # today's settings, to compare against
design: factorial           # every combination; leave it out to have a design chosen for the budget
replicates: 4               # splits for each design point, the same ones at every point
budget: 140                 # the most trials, all stages together
