name: transonic_best
description: The most accurate model of a moving shock on new cases, beside POD and
  well-trained multi-task networks.
data:
  source: transonic
split:
  test: 0.25
seeds: 4
search:
  sampler: tpe
  seconds: 170.0
  prune: false
train:
  optimizer: soap
  schedule: linear
  activation:
  - silu
  - gelu
  batch_size: '512'
  lr:
    low: '6.0e-3'
    high: '1.6e-2'
    log: 'true'
  weight_decay:
  - '0.003'
  - '0.001'
  - '0.01'
  input_scale: standard
  output_scale: standard
  effort: '0.7'
models:
  Field:
    family: field
    widths:
    - 6*24
    - 6*32
    - 4*32
  POD:
    family: field_pod
    coefficients:
    - gp
    - rbf
    modes:
    - '16'
    - '48'
  FCN:
    family: fcn
    widths:
    - 6*24
    - 6*32
    - 4*32
  MTL:
    family: clusternet
    k:
    - '3'
    - '2'
    widths:
    - 5*16
    - 4*24
    gate_widths: 3*16
    allocator:
    - kmeans
    - partition
    partition_dim:
    - x
    - Mach
  MTL_regime:
    family: clusternet
    k:
    - '3'
    - '2'
    widths:
    - 5*16
    - 4*24
    gate_widths: 3*16
    allocator: regime
    partition_dim:
    - x
    - Mach
  MTL_random:
    family: clusternet
    k:
    - '3'
    - '2'
    widths:
    - 5*16
    - 4*24
    gate_widths: 3*16
    allocator: random
    partition_dim:
    - x
    - Mach
  MTL_unlabelled:
    family: clusternet
    k:
    - '3'
    - '2'
    widths:
    - 5*16
    - 4*24
    gate_widths: 3*16
    allocator: none
    partition_dim:
    - x
    - Mach
winner:
  members: 4
