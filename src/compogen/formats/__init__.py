"""Bytes to tables, arrays and Python objects, and back."""
