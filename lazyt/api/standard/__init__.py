"""The rest of the Array API standard."""

__all__: list[str] = []
