"""A pytest run with claims: cases, lock checks, outcomes and gathering."""
