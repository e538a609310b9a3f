"""A stand-in for KubeRay, which is a Go program that no package source here offers."""
