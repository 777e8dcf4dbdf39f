"""Lit 3-D scenes, drawn on demand, and the benchmark tasks that are made of them."""
