# Which settings of KarSein matter on a click log with planted products, and which are best?
# The log is generated, so nothing is downloaded. Needs the extra `models`.

runner:
  type: karsein
  data: clicks
  rows: 20000

maximize: auc    # on validation; test_auc is stored, and never chosen on

factors:
  # Another value of these three reuses the compiled code.
  lr: {low: 0.003, high: 0.06, log: true}
  weight_decay: {low: 1e-5, high: 5e-4, log: true}
  reg: [0.001, 0.01]
  product_layers: [none, [0]]    # without the product step, and with it

# A small network, so that a trial takes under a second.
fixed: {towers: explicit, explicit_widths: [6], embedding_dim: 8, batch: 256}
baseline: {lr: 0.003, weight_decay: 1e-5, reg: 0.01, product_layers: [0]}    # the authors' rates
design: factorial    # 36 points. The factors interact: without products, no rate helps.
replicates: 3
budget: 160
confirm: 5
margin: 0.01
