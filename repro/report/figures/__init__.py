"""The figures. Importing this package loads matplotlib, so only code that draws does."""
