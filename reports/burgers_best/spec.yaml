name: burgers_best
description: The most accurate model of Burgers' that ten minutes can find, beside
  the classical baselines.
data:
  source: burgers
split:
  kind: random
  folds: 9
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
  batch_size:
  - '128'
  - '256'
  input_scale:
  - standard
  - log
  output_scale: standard
  effort: '0.5'
models:
  GP:
    family: gp
    input_scale:
    - minmax
    - log
    first:
    - {}
    - input_scale: log
  RBF:
    family: rbf
    kernel: quintic
    input_scale:
    - minmax
    - log
    first:
    - {}
    - input_scale: log
  Trees:
    family: trees
    trees: '2000'
  FCN:
    family: fcn
    widths:
    - 4*32
    - 5*24
    - 5*48
    - 3*64
    periodic:
    - '0'
    - '1'
    first:
    - {}
    - input_scale: log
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
    k:
    - '4'
    - '2'
    - '8'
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
    k:
    - '2'
    - '4'
    allocator:
    - kmeans
    - none
winner:
  members: 4
