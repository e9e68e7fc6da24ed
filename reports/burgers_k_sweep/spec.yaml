name: burgers_k_sweep
description: Burgers' error against the number of clusters, for each allocator, beside
  FCNs of equal size.
data:
  source: burgers
split:
  kind: random
  folds: 9
seeds: 5
train:
  epochs: '60'
  batch_size: '128'
  lr: '5.0e-3'
  optimizer: adam
  schedule: cosine
models:
  MTL:
    family: clusternet
    allocator:
    - kmeans
    - partition
    partition_dim:
    - t
    - x
    - v
    k:
    - '2'
    - '3'
    - '4'
    - '6'
    - '8'
    widths: 3*64
    gate_widths: 1*5
  FCN:
    family: fcn
    widths:
    - 3*32
    - 3*64
  FCN_equal:
    family: fcn
    match: MTL
