"""Real and imagined episodes, and their advantages. Real ones need no TensorFlow."""
