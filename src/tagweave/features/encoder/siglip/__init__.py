"""SigLIP's vision tower, defined once for every runtime."""
