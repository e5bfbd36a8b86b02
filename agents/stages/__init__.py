"""What happens to a URL, step by step. `pipeline.py` puts the stages in their order."""
