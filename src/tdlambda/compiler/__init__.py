"""Every use of Numba's internals. The rest of the package needs only the decorators and intrinsics here."""
