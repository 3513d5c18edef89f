"""Classification with the web graph (Mahajan and Slaney, 2010): the objective, its solver and its tuning."""
