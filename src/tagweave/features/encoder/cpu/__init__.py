"""An encoder on the CPU, through OpenVINO."""
