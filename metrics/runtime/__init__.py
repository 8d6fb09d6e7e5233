"""What any long job needs: caches, threads, progress, limits and errors."""
