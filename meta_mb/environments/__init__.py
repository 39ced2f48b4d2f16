"""Making, checking, batching and wrapping Gymnasium environments. Its modules load Gymnasium."""
