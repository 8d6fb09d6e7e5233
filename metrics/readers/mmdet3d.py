def recognises(source: object) -> bool:
    return False  # PLACEHOLDER
