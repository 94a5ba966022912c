"""What the applications share: reading the files that people give them."""
