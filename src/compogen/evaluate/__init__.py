"""The parts that tasks are built from: streams of features, fitted readouts, scores and metrics."""
