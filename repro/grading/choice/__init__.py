"""Finds which options a reply to a multiple-choice question names."""
