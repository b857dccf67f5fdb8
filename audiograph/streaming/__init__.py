"""Live streams over any engine, and the ONNX Runtime engines. It needs no torch."""
