"""Exports that predict exactly what the model does: SQL, Python source and ONNX."""
