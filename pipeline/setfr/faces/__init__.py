"""Reading images and videos, finding faces in them, and cutting out aligned crops."""
