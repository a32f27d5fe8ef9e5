"""Mixed models with two random terms: crossed, nested, or an intercept and a slope (Chapter 18).

Read `design`, `least_squares`, `plane` and `algebra` in that order. In all of them the *first* term
is the one that is absorbed, whichever the formula writes first, and ``TwoTermDesign.order`` takes a
pair from either order to the other. A *point* is (x₁, x₂), in the order of absorption. A grid's
*nodes*, and all weights on variances, are in the formula's order.
"""
