"""Prometheus metrics. Each worker records its own, and one ledger adds them up."""
