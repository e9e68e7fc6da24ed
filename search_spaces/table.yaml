description: The most accurate model of a table of your own that search.seconds can find.
search: {sampler: tpe, seconds: 300, prune: false}
winner: {members: 6, refit: true}
train:
  optimizer: soap
  schedule: linear
  activation: [silu, gelu, tanh]
  lr: {low: 3.0e-3, high: 3.0e-2, log: true}
  weight_decay: [0, 0.01, 0.03, 0.1]
  input_scale: [auto, log, standard]
  output_scale: [auto, log, standard]
  effort: [0.3, 1]
# Each model gets a trial in this order, and one that does not suit the table is left out. A trial that would not finish
# in time is skipped, so a quick stand-in follows each dear first choice.
models:
  Multifidelity:
    family: multifidelity
    link: [nonlinear, linear]
    output_scale: [standard, auto]
    input_scale: [standard, auto]
    iterations: [100, 40, 20]
    first: [{}, {iterations: 40}, {iterations: 20}, {link: linear}]
  GradientGP:
    family: gp_gradients
    block: [600, 250, 1000]
    iterations: [60, 30]
    input_scale: [auto, log]
    output_scale: [auto, log, standard]
    first:
      - {}
      - {block: 250, iterations: 30}
      - {input_scale: log, output_scale: log}
      - {block: 1000, iterations: 30}
      - {output_scale: log}
  GradientFCN:
    family: gradient_fcn
    widths: [3*32, 4*32, 3*64]
    activation: [gelu, silu]
    displacement: [0.05, 0.3, 0.1]
    first: [{weight_decay: 0.1, effort: 1}, {displacement: 0.3, weight_decay: 0.1}]
  Field:
    family: field
    widths: [6*24, 6*32, 4*32, 6*48]
    batch_size: [512, 1024]
    activation: [silu, gelu]
    lr: {low: 6.0e-3, high: 1.6e-2, log: true}
    weight_decay: [0.003, 0.001, 0.01, 0.03]
    input_scale: [standard, auto]
    output_scale: [standard, auto]
    effort: [1, 2]
    mirror: [true, false]
    first:
      - {}
      - {activation: gelu, widths: 4*32, mirror: false}
      - {widths: 6*32, effort: 2}
      - {weight_decay: 0.03, activation: gelu, mirror: false}
  FieldPOD:
    family: field_pod
    coefficients: [gp, rbf, rbf kernel=quintic]
    modes: [16, 48]
    first: [{}, {coefficients: rbf, modes: 48}]
  POD:
    family: pod
    coefficients: [gp, rbf, rbf kernel=quintic]
    modes: [16, 48]
    first: [{}, {coefficients: rbf, modes: 48}]
  WideField:
    family: wide_field
    steps: [8000, 24000]
    widths: [6*24, 6*32]
    output_scale: [shared, standard]
    weight_decay: [0.003, 0.03]
    first: [{}, {output_scale: standard}, {steps: 24000}]
  AveragedGP:
    family: gp_average
    iterations: [100, 40, 400]
    input_scale: [auto, log]
    output_scale: [auto, standard, log]
    first: [{}, {iterations: 40, output_scale: standard}, {output_scale: log}, {iterations: 400}]
  GP:
    family: gp
    kernel: [matern52, gaussian]
    second_kernel: [matern32, matern12, none]
    warp: [3, 6, 0]
    envelope: [true, false]
    product: false
    mix: [true, false]
    iterations: [8, 20]
    polish: [0, 6]
    input_scale: [auto, log]
    output_scale: [auto, log, standard]
    first:
      - {second_kernel: matern12}
      - {second_kernel: none, warp: 0, envelope: false, mix: false}
      - {second_kernel: matern12, iterations: 20, polish: 6, input_scale: log}
      - {warp: 6, iterations: 20, polish: 6}
      - {second_kernel: none, warp: 0, envelope: false, mix: false, input_scale: log, output_scale: log}
  FCN:
    family: fcn
    widths: [4*32, 5*24, 3*64, 5*48, 2*16]
    periodic: [0, 1]
    first:
      - {weight_decay: 0.1}
      - {}
      - {input_scale: log, widths: 5*24, weight_decay: 0.1, effort: 1}
      - {activation: gelu, widths: 3*64, weight_decay: 0.03, effort: 1}
      - {input_scale: log, output_scale: log}
      - {widths: 2*16, weight_decay: 0.1}
  ProductGP:
    family: gp
    kernel: [matern52, gaussian]
    second_kernel: [matern32, matern12, none]
    warp: [6, 3, 0]
    envelope: [true, false]
    product: true
    mix: [false, true]
    iterations: [8, 20]
    polish: [0, 6]
    input_scale: [auto, log]
    output_scale: [auto, log, standard]
    first: [{}, {output_scale: log}, {iterations: 20, polish: 6}]
  RBF:
    family: rbf
    kernel: [cubic, thin_plate_spline, quintic]
    smoothing: [0, 1.0e-3]
    input_scale: [minmax, log]
    first: [{}, {kernel: thin_plate_spline, smoothing: 1.0e-3, input_scale: log}]
  Local: {family: local, k: [4, 2], widths: [3*24, 4*32]}
  MTL: {family: clusternet, k: [2, 4], widths: [3*24, 4*32], allocator: [kmeans, none]}
  Trees: {family: trees, leaves: [8, 31], first: [{}, {leaves: 31}]}
