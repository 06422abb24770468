"""The benchmarks of `--render`."""
