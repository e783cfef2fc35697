"""What more than one script uses."""
