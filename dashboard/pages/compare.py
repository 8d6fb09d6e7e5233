def show(view: object) -> None:
    """PLACEHOLDER"""
