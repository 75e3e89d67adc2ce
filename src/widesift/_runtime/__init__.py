"""Threads, memory, progress, compiling, BLAS and all the LLVM code. Nothing here knows any statistics."""
