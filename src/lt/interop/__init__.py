"""Ways in and out of lt."""
