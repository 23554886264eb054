# Written by `make generate`. Do not edit.
