"""Using what a run has learned from outside: its model, control in that model, and ONNX."""
