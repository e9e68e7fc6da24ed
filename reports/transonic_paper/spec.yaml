name: transonic_paper
description: The paper's networks and training on a moving shock, tested on whole
  cases, under every kind of allocation.
data:
  source: transonic
split:
  test: 0.25
seeds: 5
train:
  epochs: '500'
  batch_size: '128'
  lr: '1.0e-4'
  optimizer: adam
  activation: relu
models:
  FCN_1:
    family: fcn
    widths: 3*32
  FCN_2:
    family: fcn
    widths: 3*64
  cGAN_2:
    family: cgan
    widths: 3*64
  MTL:
    family: clusternet
    k: '3'
    widths: 3*64
    gate_widths: 1*5
    allocator:
    - kmeans
    - partition
    - regime
    partition_dim: each input
  MTL_random:
    family: clusternet
    k: '3'
    widths: 3*64
    gate_widths: 1*5
    allocator: random
    partition_dim: each input
  MTL_unlabelled:
    family: clusternet
    k: '3'
    widths: 3*64
    gate_widths: 1*5
    allocator: none
    partition_dim: each input
  FCN_equal:
    family: fcn
    match: MTL
  MTL_sonic:
    family: clusternet
    k: '2'
    widths: 3*64
    gate_widths: 1*5
    allocator: regime
    partition_dim: each input
  FCN_equal_sonic:
    family: fcn
    match: MTL_sonic
