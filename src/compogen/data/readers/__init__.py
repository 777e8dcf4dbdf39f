"""From the files and arrays that people have to a `FactorDataset`."""
