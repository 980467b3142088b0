"""Adjacency arrays, hashed random draws, and the walk and patch kernels."""
