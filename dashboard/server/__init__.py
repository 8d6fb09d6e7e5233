"""Start-up, the live route and the data that viewers share."""
