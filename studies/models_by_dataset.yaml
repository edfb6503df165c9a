# Is one kind of model better everywhere, or does the best depend on the data set?

runner:
  type: sklearn
  test_fraction: 0.3
  steps: {scale: sklearn.preprocessing.StandardScaler}
  models:
    logistic: sklearn.linear_model.LogisticRegression
    svc: sklearn.svm.SVC
    knn: sklearn.neighbors.KNeighborsClassifier
    tree: sklearn.tree.DecisionTreeClassifier
    bayes: sklearn.naive_bayes.GaussianNB

maximize: accuracy

factors:
  model: [logistic, svc, knn, tree, bayes]
  dataset: [digits, wine, iris, breast_cancer]    # a context: analysed, but never chosen

fixed: {logistic__max_iter: 1000}
baseline: {model: logistic}
design: factorial
replicates: 8
