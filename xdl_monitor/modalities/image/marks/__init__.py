"""Marks: patches that look alike in many images, wherever they sit, such as a watermark."""
