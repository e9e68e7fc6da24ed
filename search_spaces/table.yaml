description: The most accurate model of a table of your own that search.seconds can find.
search: {sampler: tpe, seconds: 300, prune: false}
winner: {members: 6, refit: true}
train:
  optimizer: soap
  schedule: linear
  activation: [silu, gelu, tanh]
  lr: {low: 3.0e-3, high: 3.0e-2, log: true}
  weight_decay: [0, 0.01, 0.03, 0.1]
  input_scale: [standard, log]
  output_scale: [standard, log]
  effort: [0.3, 1]
models:
  AveragedGP:
    family: gp_average
    input_scale: [auto, log]
    output_scale: [auto, log]
    first: [{}]
  RBF:
    family: rbf
    kernel: [cubic, thin_plate_spline, quintic]
    smoothing: [0, 1.0e-3]
    input_scale: [minmax, log]
    first: [{}, {kernel: thin_plate_spline, smoothing: 1.0e-3, input_scale: log}]
  FCN:
    family: fcn
    widths: [4*32, 5*24, 3*64, 5*48, 2*16]
    periodic: [0, 1]
    first:
      - {}
      - {input_scale: log, weight_decay: 0.1}
      - {input_scale: log, widths: 5*24, effort: 1}
      - {activation: gelu, widths: 3*64, weight_decay: 0.03, effort: 1}
      - {input_scale: log, output_scale: log}
      - {widths: 2*16, weight_decay: 0.1}
  GP:
    family: gp
    kernel: [matern52, gaussian]
    second_kernel: [matern32, matern12, none]
    warp: [6, 3, 0]
    envelope: [true, false]
    product: [false, true]
    mix: [false, true]
    input_scale: [minmax, log]
    output_scale: [standard, log]
    first:
      - {second_kernel: none, warp: 0, envelope: false}
      - {product: true}
      - {second_kernel: matern12, warp: 3, mix: true, input_scale: log}
      - {product: true, output_scale: log}
      - {mix: true}
      - {second_kernel: none, warp: 0, envelope: false, input_scale: log, output_scale: log}
  Trees: {family: trees, leaves: [31, 8]}
  Local: {family: local, k: [4, 2], widths: [3*24, 4*32]}
  MTL: {family: clusternet, k: [2, 4], widths: [3*24, 4*32], allocator: [kmeans, none]}
