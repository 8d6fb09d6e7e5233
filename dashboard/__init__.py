"""Everything a person sees. It computes no metric."""
