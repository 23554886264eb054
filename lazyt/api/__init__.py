"""`Tensor` and the functions that users call. Each family's file also attaches its methods."""
