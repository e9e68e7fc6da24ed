name: burgers_search
description: A TPE search of ClusterNets on Burgers', with as many trials for FCNs.
data:
  source: burgers
split:
  kind: random
  folds: 9
seeds: 3
search:
  sampler: tpe
  trials: 40
train:
  epochs: '60'
  schedule: cosine
  lr:
    low: '3.0e-4'
    high: '3.0e-2'
    log: 'true'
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
      low: '2'
      high: '8'
    width:
      low: '16'
      high: '96'
      log: 'true'
    depth:
      low: '1'
      high: '5'
  FCN:
    family: fcn
    width:
      low: '16'
      high: '256'
      log: 'true'
    depth:
      low: '1'
      high: '5'
