"""The inputs check for texts and images, whose faults show as more rows with some sign."""
