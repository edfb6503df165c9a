# Which of three kinds of model reads handwritten digits best, and with which settings?
# All four stages: design, screen, refine, confirm. The data ships with scikit-learn.

runner:
  type: sklearn
  dataset: digits
  test_fraction: 0.3
  models:
    svc: sklearn.svm.SVC
    knn: sklearn.neighbors.KNeighborsClassifier
    forest: sklearn.ensemble.ExtraTreesClassifier

maximize: accuracy

factors:
  model: [svc, knn, forest]
  # Each model has its own hyperparameters, which exist only in its branch.
  C: {low: 0.3, high: 100, log: true, when: {model: svc}}
  gamma: {low: 1e-4, high: 3e-3, log: true, when: {model: svc}}
  shrinking: {levels: [true, false], when: {model: svc}}    # should change only the speed
  n_neighbors: {low: 1, high: 64, log: true, integer: true, when: {model: knn}}
  weights: {levels: [uniform, distance], when: {model: knn}}
  max_features: {low: 2, high: 32, log: true, integer: true, when: {model: forest}}
  min_samples_leaf: {low: 1, high: 16, log: true, integer: true, when: {model: forest}}

fixed: {n_estimators: 40}
baseline: {model: knn, n_neighbors: 15, weights: uniform}
design: factorial    # 18 + 6 + 9 points, with three levels from each range
replicates: 8
budget: 440
confirm: 10
margin: 0.005    # half a point of accuracy is the least that is worth having
