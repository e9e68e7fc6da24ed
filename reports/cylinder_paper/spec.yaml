name: cylinder_paper
description: The paper's Table 4 on the cylinder, under both readings of "2000 iterations",
  with a verdict on each claim.
data:
  source: cylinder
split:
  kind: random
  folds: 9
seeds: 10
train:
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
  cGAN_1:
    family: cgan
    widths: 1*64
  cGAN_2:
    family: cgan
    widths: 3*64
  MTL_k-means:
    family: clusternet
    allocator: kmeans
    k: '4'
    widths: 3*64
    gate_widths: 1*5
    gate: softmax
  MTL_Ma:
    family: clusternet
    allocator: partition
    k: '4'
    widths: 3*64
    gate_widths: 1*5
    gate:
    - softmax
    - sigmoid
    partition_dim: Ma
  MTL_x:
    family: clusternet
    allocator: partition
    k: '4'
    widths: 3*64
    gate_widths: 1*5
    gate: softmax
    partition_dim: x
  FCN_equal:
    family: fcn
    match: MTL_x
conditions:
  2000 epochs:
    train:
      epochs: '2000'
  2000 steps:
    train:
      steps: '2000'
report:
  paper: true
