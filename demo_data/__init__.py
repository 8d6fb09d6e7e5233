"""Small synthetic data sets, and the seeded generator that wrote them."""
