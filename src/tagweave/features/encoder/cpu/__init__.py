"""An encoder on the CPU: converted once for OpenVINO, then run by it."""
