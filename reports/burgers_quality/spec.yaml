name: burgers_quality
description: When allocation helps on Burgers', as the tail thins, the rows dwindle
  and the labels get noisy.
data:
  source: burgers
split:
  kind: random
  folds: 9
seeds: 5
train:
  steps: '10000'
  batch_size: '128'
  lr: '3.0e-3'
  schedule: cosine
  widths: 3*64
models:
  MTL:
    family: clusternet
    k: '4'
    allocator:
    - kmeans
    - partition
    partition_dim: each input
    intervals: quantile
  MTL_random:
    family: clusternet
    k: '4'
    allocator: random
  MTL_unlabelled:
    family: clusternet
    k: '4'
    allocator: none
  MTL_output:
    family: clusternet
    k: '4'
    allocator: partition
    partition_dim: most skewed output
    intervals: quantile
  FCN_equal:
    family: fcn
    match: MTL
  FCN_oversampled:
    family: fcn
    match: MTL
    balance: oversample
  FCN_weighted:
    family: fcn
    match: MTL
    balance: weight
conditions:
  full data: {}
  50 % of the tail:
    keep_tail: 0.5
  25 % of the tail:
    keep_tail: 0.25
  10 % of the tail:
    keep_tail: 0.1
  no tail:
    keep_tail: 0.0
  30 % of the rows:
    keep_rows: 0.3
  10 % of the rows:
    keep_rows: 0.1
  3 % of the rows:
    keep_rows: 0.03
  1 % noise:
    noise: 0.01
  5 % noise:
    noise: 0.05
  20 % noise:
    noise: 0.2
