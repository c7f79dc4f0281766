"""The workflows, such as checking and blessing. Only this package composes the ones below it."""
