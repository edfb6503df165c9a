# Which losses survive wrong labels? mae, nce and nce_rce have a constant sum over the labels, so
# in theory they tolerate any noise below (k - 1) / k, which for ten digits is 0.9, and none above.

runner: {type: weak_labels, dataset: digits, labels: 1.0, noise_kind: symmetric}

maximize: accuracy    # on clean test rows

factors:
  loss: [ce, mae, nce, nce_rce, gce]
  noise_rate: {levels: [0, 0.4, 0.6, 0.95], role: context}
  steps: {levels: [300, 3000], role: context}    # stopping early is a remedy too

baseline: {loss: ce}
design: factorial
replicates: 5
margin: 0.01
