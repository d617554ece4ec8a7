"""Plans, their fingerprints and the lock. Standard library only."""
