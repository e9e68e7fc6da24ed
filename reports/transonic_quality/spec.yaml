name: transonic_quality
description: When allocation helps on a moving shock, as the tail thins, the cases
  dwindle and the labels get noisy.
data:
  source: transonic
split:
  test: 0.25
seeds: 5
train:
  steps: '20000'
  batch_size: '128'
  lr: '3.0e-3'
  schedule: cosine
  widths: 3*32
models:
  MTL:
    family: clusternet
    k: '3'
    gate_widths: 2*16
    allocator:
    - kmeans
    - partition
    - regime
    partition_dim:
    - Mach
    - x
    intervals: quantile
  MTL_random:
    family: clusternet
    k: '3'
    gate_widths: 2*16
    allocator: random
    partition_dim:
    - Mach
    - x
    intervals: quantile
  MTL_unlabelled:
    family: clusternet
    k: '3'
    gate_widths: 2*16
    allocator: none
    partition_dim:
    - Mach
    - x
    intervals: quantile
  FCN_equal:
    family: fcn
    match: MTL
  FCN_weighted:
    family: fcn
    match: MTL
    balance: weight
conditions:
  full data: {}
  25 % of the tail:
    keep_tail: 0.25
  30 % of the data:
    keep_rows: 0.3
  5 % noise:
    noise: 0.05
  held out beyond the range:
    split:
      kind: extrapolate
      column: Mach
      test: 0.15
