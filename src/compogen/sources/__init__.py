"""Turn a trained run, an outside model or a file of features into a Representation."""
