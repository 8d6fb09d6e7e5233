"""Plain functions from results to Plotly specs, shared by the pages and the report."""
