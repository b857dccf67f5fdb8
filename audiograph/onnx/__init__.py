"""Turning a plan into ONNX: for the live step, and for export."""
