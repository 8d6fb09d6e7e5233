def command() -> None:
    """PLACEHOLDER"""
