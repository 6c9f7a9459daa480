"""How often the inputs check names a fault in texts or images, and how often it warns of none."""
