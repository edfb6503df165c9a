# When does unlabeled data help? Each method learns digits from a few labels and a pool of the
# other training rows. `gain` is its test accuracy minus that of its control, which has no pool.

runner: {type: weak_labels, dataset: digits}

maximize: gain

factors:
  method: [supervised, pseudo_label, consistency, graph, mixture]
  labels: {levels: [20, 50, 500], role: context}    # analysed, but never chosen

baseline: {method: supervised}    # its own control, so it gains 0
design: factorial
replicates: 10
margin: 0.01
