"""Growing regression trees with exact splits, and scoring items with them. Nothing here imports torch."""
