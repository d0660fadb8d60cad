"""The ONNX graphs that turn a prepared image into the inputs of an MLP."""
