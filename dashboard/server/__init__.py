"""The web server: start-up, the frame around every page, and the live route."""
