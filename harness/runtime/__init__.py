"""Where and how a study runs: executors, devices, Ray's guard, signals, MLflow and the terminal."""
