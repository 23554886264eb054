"""What optional libraries need to be told about tensors. None of them is imported from here."""

from lazyt.interop.after_import import after_import

after_import("einops", "lazyt.interop.einops_backend")
after_import("xarray", "lazyt.interop.xarray_indexing")
