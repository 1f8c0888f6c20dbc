"""What users do. These only join the stages."""
