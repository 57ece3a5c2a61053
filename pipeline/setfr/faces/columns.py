"""What a table of faces calls a box, five points and a transform."""

BOX = ("left", "top", "right", "bottom")
POINTS = tuple(f"{axis}{point}" for point in range(1, 6) for axis in "xy")
MATRIX = tuple(f"m{number}" for number in range(6))
