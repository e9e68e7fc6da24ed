description: The most accurate model of the cylinder at unseen Mach numbers, beside the classical baselines.
data: {source: cylinder}
split: {kind: interpolate, column: Ma, test: 0.2, folds: 12}
seeds: 4
search: {sampler: tpe, seconds: 600, prune: false}
winner: {members: 4}
train:
  optimizer: soap
  schedule: [linear, cosine]
  activation: [silu, gelu, tanh]
  lr: {low: 2.0e-3, high: 2.0e-2, log: true}
  weight_decay: [0, 0.001, 0.01]
  input_scale: [standard, log]
  output_scale: [standard, log]
  effort: 0.5
models:
  GP: &scaled
    family: gp
    input_scale: [minmax, log]
    output_scale: [standard, log]
    first: [{}, {input_scale: log, output_scale: log}]
  RBF: {<<: *scaled, family: rbf, kernel: [cubic, quintic]}
  Trees: {family: trees, trees: 2000}
  FCN: &network
    family: fcn
    widths: [4*32, 3*24, 5*24, 3*64]
    periodic: [0, 1]
    first: [{}, {input_scale: log, output_scale: log}]
  Local: {<<: *network, family: local, widths: [3*24, 4*32], k: [4, 2], allocator: partition, partition_dim: x}
  MTL: {<<: *network, family: clusternet, widths: [3*24, 4*32], k: [2, 4], allocator: [kmeans, none]}
