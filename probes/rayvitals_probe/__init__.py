"""What runs in a Ray pod. Standard library only, Python 3.9 and later. It observes and holds no opinion."""
