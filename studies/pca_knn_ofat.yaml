# PCA dimensions x kNN neighbours, one factor at a time: 8 points.
# From this baseline, more neighbours only lose accuracy. pca_knn_factorial.yaml runs the same
# levels in every combination, and shows what this plan cannot.

runner:
  type: sklearn
  dataset: digits
  test_fraction: 0.3
  steps: {pca: sklearn.decomposition.PCA}
  model: sklearn.neighbors.KNeighborsClassifier

maximize: accuracy

factors:
  n_components: [2, 4, 8, 16, 32]
  n_neighbors: [1, 4, 16, 64]

baseline: {n_components: 32, n_neighbors: 1}
design: ofat
replicates: 5
