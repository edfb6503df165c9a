# PCA dimensions x kNN neighbours, in every combination: 20 points.
# The two interact: more neighbours help with few dimensions, where the classes overlap, and harm
# with many. pca_knn_ofat.yaml changes one factor at a time, and cannot see that.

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
design: factorial
replicates: 5
