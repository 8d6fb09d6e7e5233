"""The track family: identities followed over time."""
