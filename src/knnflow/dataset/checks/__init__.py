"""What is checked and reported once a training table is decoded."""
