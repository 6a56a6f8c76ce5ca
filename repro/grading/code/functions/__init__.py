"""Tests that call a function. The program and the checks never share a process."""
