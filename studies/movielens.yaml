# Does KarSein beat a vanilla KAN and a plain DNN on MovieLens, when each is tuned alike?
# MovieLens may not be redistributed. Download ml-100k.zip or ml-1m.zip from
# https://grouplens.org/datasets/movielens/ and put it beside this file. Needs the extra `models`.

runner:
  type: karsein
  data: ml-100k.zip    # or ml-1m.zip, or the unpacked folder
  positive_from: 3     # the authors' rule; AUCs under another rule are not comparable

maximize: auc    # on validation; test_auc is stored, and never chosen on

factors:
  model: {levels: [karsein, kan, dnn], role: compare}
  lr: {low: 0.001, high: 0.02, log: true}
  weight_decay: {low: 1e-6, high: 3e-4, log: true}
  reg: {low: 1e-4, high: 0.1, log: true, when: {model: [karsein, kan]}}

replicates: 2
budget: 150
confirm: 5
margin: 0.002
