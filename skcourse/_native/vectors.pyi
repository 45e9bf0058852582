LEVEL: str
SUPPORTED_LEVELS: tuple[str, ...]
