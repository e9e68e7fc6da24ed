name: cylinder_best
description: The most accurate model of the cylinder at unseen Mach numbers, beside
  the classical baselines.
data:
  source: cylinder
split:
  kind: interpolate
  column: Ma
  test: 0.2
  folds: 12
seeds: 4
search:
  sampler: tpe
  seconds: 600.0
  prune: false
train:
  optimizer: soap
  schedule:
  - linear
  - cosine
  activation:
  - silu
  - gelu
  - tanh
  lr:
    low: '2.0e-3'
    high: '2.0e-2'
    log: 'true'
  weight_decay:
  - '0'
  - '0.001'
  - '0.01'
  input_scale:
  - standard
  - log
  output_scale:
  - standard
  - log
  effort: '0.5'
models:
  GP:
    family: gp
    input_scale:
    - minmax
    - log
    output_scale:
    - standard
    - log
    first:
    - {}
    - input_scale: log
      output_scale: log
  RBF:
    family: rbf
    input_scale:
    - minmax
    - log
    output_scale:
    - standard
    - log
    first:
    - {}
    - input_scale: log
      output_scale: log
    kernel:
    - cubic
    - quintic
  Trees:
    family: trees
    trees: '2000'
  FCN:
    family: fcn
    widths:
    - 4*32
    - 3*24
    - 5*24
    - 3*64
    periodic:
    - '0'
    - '1'
    first:
    - {}
    - input_scale: log
      output_scale: log
  Local:
    family: local
    widths:
    - 3*24
    - 4*32
    periodic:
    - '0'
    - '1'
    first:
    - {}
    - input_scale: log
      output_scale: log
    k:
    - '4'
    - '2'
    allocator: partition
    partition_dim: x
  MTL:
    family: clusternet
    widths:
    - 3*24
    - 4*32
    periodic:
    - '0'
    - '1'
    first:
    - {}
    - input_scale: log
      output_scale: log
    k:
    - '2'
    - '4'
    allocator:
    - kmeans
    - none
winner:
  members: 4
