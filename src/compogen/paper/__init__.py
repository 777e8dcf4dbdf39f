"""The tables, figures and claims of Xu, Niethammer and Raffel (NeurIPS 2022), from whatever runs there are."""
