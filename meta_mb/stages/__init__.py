"""The stages that several methods are made of. Those that only act import no TensorFlow."""
