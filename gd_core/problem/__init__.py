"""What is minimized: the options, the features and their scaling, and the data or function problem."""
