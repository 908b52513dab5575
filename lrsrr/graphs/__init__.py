"""From samples to graphs, and from graphs to labels."""
