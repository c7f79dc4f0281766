"""Families that are found, not declared: a folder of emitters, or the files of a build."""
