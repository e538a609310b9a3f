"""The code that Ray imports, and the declared code paths."""
