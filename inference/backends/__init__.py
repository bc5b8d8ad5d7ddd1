"""What runs a network: Keras or ONNX Runtime. Export to ONNX is here too."""
