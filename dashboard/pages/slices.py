def show(view: object, task: str) -> None:
    """PLACEHOLDER"""
