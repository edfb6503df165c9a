# What does a monotonicity penalty buy a plain MLP, and what does it cost? The study's objective
# is the cost. For what it buys: doe analyze monotone_penalty.yaml --minimize violation_off

runner:
  type: constrained
  data: coupon

minimize: test_mse

factors:
  mono_weight: {levels: [0, 0.1, 1, 10, 100], categorical: true}    # 0 has no place on a log scale
  penalty_points: [data, mixed]
  bias: {levels: [0.0, 0.6], role: context}

fixed: {model: mlp}
baseline: {mono_weight: 0, penalty_points: mixed}
design: factorial
replicates: 10
margin: 0.003
