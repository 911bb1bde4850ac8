"""`gcnsched reduce`: from a regression or a crash to a small module for LLVM's bug tracker."""
