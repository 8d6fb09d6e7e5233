"""Input checks: the usual mistakes that explain a low score."""
