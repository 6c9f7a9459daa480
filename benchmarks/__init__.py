"""Seeded experiments behind the figures in `docs/benchmarks.md`."""
