"""Benchmark suites, their results, and the leaderboard. Nothing below this package knows of it."""
