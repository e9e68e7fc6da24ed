description: A few seconds of training through every part, to check an installation.
data: {source: burgers}
split: {kind: random, folds: 9}  # the paper's 8:1:1
seeds: 2
train: {epochs: 10, lr: 5.0e-3, schedule: cosine}
models:
  MTL: {family: clusternet, allocator: [kmeans, partition], partition_dim: x, k: 2, widths: 2*32}
  FCN: {family: fcn, widths: 2*32, match: MTL}
