"""Lidar sweeps, cameras and pictures."""
