"""What commands give back: text, files and plots."""
