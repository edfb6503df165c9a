# Does a monotone prior repair biased data? A bigger coupon never lowers spending, but with `bias`
# the biggest coupons went to reluctant customers, and look harmful. The test rows hold the truth.
# Read the interaction of enforce and bias: the same network, with and without its guarantee.

runner:
  type: constrained
  data: coupon

minimize: test_mse    # validation rows share the bias, so only the test can show a repair

factors:
  enforce: [false, true]
  model: {levels: [lattice, dln, smm], role: context}
  bias: {levels: [0.0, 0.6], role: context}

baseline: {enforce: false}
design: factorial
replicates: 10
margin: 0.003
