"""The places that Ray writes to, and what fills them."""
