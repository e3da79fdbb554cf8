"""The one loader, through which every command gets the rows of its tables.

It works in two steps. `selection.select` finds which rows of one input are used and what they weigh. `loader.load` then
reads those rows of all inputs into one table. A command that streams its rows, such as `score`, asks
`selection.cuts_in` for one range of rows at a time. Only `repeats` decides which rows are the same event.
"""
