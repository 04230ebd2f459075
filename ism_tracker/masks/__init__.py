"""Instance masks: from the votes of parts, refined on the image."""
