"""Expressions as physicists type them into ROOT or NumPy. They are parsed, and never run as Python.

Where `TTree::Draw` differs from RDataFrame and NumPy, as in `x / 0`, `sqrt(-1)`, `a % b * c` and `a << b + 1`, the
latter two decide. The other rules are these:

- Small integers do not wrap, booleans add up as 0 and 1, and a whole number `% 0` is NaN. The result of `%` has the
  divisor's sign, and a half rounds to the even number.
- `~` is also "not" of a column of floats that holds only 0 and 1. In such a column, NaN is a flag that does not exist.
  Elsewhere `x > 1` is false for NaN, and `!(x > 1)` is true.
- A negative index from a branch means no item. Lists of different lengths in one operation are refused.
- A stored field wins over a computed one, and a column over a collection or a constant of its name. A name in backticks
  is always a column, and a definition cannot take a constant's name. Outputs and models record which was meant, and
  inputs of which only some have such a column are refused.
- An expression must end in numbers. It reads only the branches that it needs, so `(Muon[0] + MET).pt` needs no η of
  `MET`. The angles between a and b are a − b, and may also be written as `a.DeltaR(b)`.

These are refused, since they could be read in two ways:

- `bits & 2 == 2`, `(x > 1) & n > 2`, `a^b^c`, `a**b**c`, `not a == b`, `010` and `np.max(x, 1)`;
- `~n` of an integer as a condition, where `~1` would be true, and `~x` of other floats than 0 and 1;
- `~n` of 8 or 16 unsigned bits outside `&` and `|`, and that or `~` of a boolean beside a wider number;
- a shift by less than 0 or more than 63, and the bits of a computed double above 2⁵³, as in `(event + 1) & 1`;
- `pt[good]`, where `good` holds numbers, is as long as `pt` in each row and has no −1, so that it could be a mask or
  positions;
- `pt[flag]` with one boolean for each row;
- any other NaN as a condition, and `max` or `min` of NaN, for which `maximum` gives NaN and `fmax` passes over it.

Those that depend on the values are checked as each range of rows is read.
"""
