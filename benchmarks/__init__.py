"""Speed and accuracy, each beside its peer or its floor. Run `python -m benchmarks [NAME]...`."""
