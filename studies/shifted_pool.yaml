# When does unlabeled data harm? With 50 labelled digits, the pool drifts away from the test rows:
# half of its classes grow rare, every pixel is offset, or rows are swapped for scrambled ones.

runner: {type: weak_labels, dataset: digits, labels: 50}

maximize: gain

factors:
  method: [supervised, consistency, graph, mixture]
  shift: {levels: [0, 0.5, 0.95], role: context}    # a share of the pool; for offset, in sd
  shift_kind: {levels: [imbalance, offset, foreign], role: context}

baseline: {method: supervised}    # it ignores the pool, and gains 0
design: factorial
replicates: 8
margin: 0.01
