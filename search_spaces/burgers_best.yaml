description: The most accurate model of Burgers' that ten minutes can find, beside the classical baselines.
data: {source: burgers}
split: {kind: random, folds: 9}  # the paper's 8:1:1
seeds: 4
search: {sampler: tpe, seconds: 600, prune: false}
winner: {members: 4}
train:
  optimizer: soap
  schedule: [linear, cosine]
  activation: [silu, gelu, tanh]
  lr: {low: 2.0e-3, high: 2.0e-2, log: true}
  batch_size: [128, 256]
  input_scale: [standard, log]
  output_scale: standard
  effort: 0.5
models:
  GP: {family: gp, input_scale: [minmax, log], first: [{}, {input_scale: log}]}
  RBF: {family: rbf, kernel: quintic, input_scale: [minmax, log], first: [{}, {input_scale: log}]}
  Trees: {family: trees, trees: 2000}
  FCN: &network
    family: fcn
    widths: [4*32, 5*24, 5*48, 3*64]
    periodic: [0, 1]
    first: [{}, {input_scale: log}]
  Local: {<<: *network, family: local, widths: [3*24, 4*32], k: [4, 2, 8]}
  MTL: {<<: *network, family: clusternet, widths: [3*24, 4*32], k: [2, 4], allocator: [kmeans, none]}
