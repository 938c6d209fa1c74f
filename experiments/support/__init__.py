"""What the studies and their runner share."""
