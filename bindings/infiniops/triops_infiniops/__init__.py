"""Writes the adapters that make Triops a provider of InfiniOps. docs/infiniops.md is its guide."""
