"""One file for each built-in data set. `data.catalogue` lists them."""
