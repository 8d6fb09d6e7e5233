"""Plain functions from results to Plotly charts, shared by the pages and the report."""
